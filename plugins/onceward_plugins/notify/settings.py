"""The settings of `[plugins.notify]`."""

from typing import Annotated

from msgspec import Meta

from onceward import SecretFile, Settings
from onceward_plugins.notify.addresses import read_addresses

ConsoleUrl = Annotated[
    str,
    Meta(
        pattern=r"\Ahttps?://[\w.:\[\]-]{1,260}(/[\w./~-]{0,200})?\Z",
        description='Write it like "https://home.example.org:8470".',
    ),
]


class NotifySettings(Settings, frozen=True, kw_only=True):
    """The keys that docs/notices.md explains."""

    urls_file: Annotated[SecretFile, Meta(description="Save Apprise URLs there, one a line.")]
    drop: Annotated[tuple[str, ...], Meta(max_length=64)] = ()
    console_url: ConsoleUrl | None = None
    down_s: Annotated[float, Meta(ge=0, le=86_400)] = 60
    poll_s: Annotated[float, Meta(ge=0.05, le=3600)] = 10

    def __post_init__(self) -> None:
        try:
            read_addresses(self.urls_file.text)
        except ValueError as error:
            raise ValueError(f"urls_file: {error}") from None
