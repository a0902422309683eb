"""The settings of an ESPHome adapter.

They choose encryption or plaintext outright. Neither stands in for the other.
"""

import base64
from typing import Annotated

from msgspec import Meta

from onceward import SecretFile, Settings

_KEY = "Save the firmware's api.encryption.key in a file: 44 characters of base64."


class EsphomeSettings(Settings, frozen=True, kw_only=True):
    """The table of an `esphome` adapter."""

    host: Annotated[
        str,
        Meta(
            pattern=r"\A([A-Za-z0-9_.-]{1,253}|[0-9A-Fa-f.]*(:[0-9A-Fa-f.]*){2,8}(%[\w.-]+)?)\Z",
            max_length=253,
            description="Give only a name or an address, such as porch.local; the port has a key.",
        ),
    ]
    port: Annotated[int, Meta(ge=1, le=65535)] = 6053
    key_file: Annotated[SecretFile, Meta(description=_KEY)] | None = None
    plaintext: bool = False

    def __post_init__(self) -> None:
        if self.plaintext and self.key_file:
            raise ValueError("give key_file or plaintext = true, not both")
        if not self.plaintext and not self.key_file:
            raise ValueError(f"key_file is required, unless plaintext = true. {_KEY}")
        if self.key_file and not _is_key(self.key or ""):
            raise ValueError(f"key_file: {self.key_file.path} does not hold a key. {_KEY}")

    @property
    def key(self) -> str | None:
        """People copy it from YAML, with its quotes."""
        return self.key_file.text.strip("\"'") if self.key_file else None


def _is_key(text: str) -> bool:
    try:
        return len(base64.b64decode(text, validate=True)) == 32
    except ValueError:
        return False
