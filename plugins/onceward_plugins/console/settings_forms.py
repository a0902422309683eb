"""What a plugin lists for the Settings page, in the entry point group `onceward.settings`.

The console sets only what is listed, and only in that plugin's own table.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from onceward import Host, Refusal


@dataclass(frozen=True, kw_only=True)
class Setting:
    """One field. Never list a file's path, an adapter's address, a proxy or a package."""

    key: str
    label: str
    note: str = ""
    kind: Literal["text", "secret", "switch", "choice", "choices"] = "text"
    """A secret is never shown. It is saved in a file, which its key in the table then names."""
    value: str | bool | Sequence[str] | None = None
    choices: Mapping[str, str] = field(default_factory=dict)
    """A label for each value that may be chosen."""


class SettingsForm:
    """One plugin's page of settings. `table` is its table as it is written in the file."""

    title: str
    summary: str
    is_optional: bool = True
    """Whether the owner may turn the plugin on and off."""
    extra: tuple[str, str] | None = None
    """An extra that it needs, and a module that the extra installs."""
    page: str = ""
    """The path of the plugin's own page, which is linked while it is on."""
    test_label: str = ""
    """Gives a button that calls `test` while the plugin is on."""

    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        """The fields, with their present values."""
        return ()

    async def notes(self, host: Host, table: Mapping[str, Any]) -> Sequence[str]:
        """What the owner should read first."""
        return ()

    async def keys(
        self, host: Host, table: Mapping[str, Any], values: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        """The keys to set for what was entered, or `Refusal`. None removes a key.

        Empty text arrives as None, and a secret that was left empty does not arrive.
        """
        return values

    async def test(self, host: Host) -> str:
        """Try the saved settings, and say what happened."""
        raise Refusal("NOT_SUPPORTED", "This plugin has no test.")
