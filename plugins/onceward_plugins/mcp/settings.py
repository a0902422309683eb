"""The settings of `[plugins.mcp]`."""

from typing import Annotated

from msgspec import Meta

from onceward import Settings

HostName = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9.-]{1,253}\Z",
        description="Give a name alone, like gateway.example.org, with no scheme or port.",
    ),
]


class McpSettings(Settings, frozen=True, kw_only=True):
    """The keys of `[plugins.mcp]`, which docs/assistants.md explains."""

    allowed_hosts: Annotated[tuple[HostName, ...], Meta(max_length=32)] = ()
    # Most clients give up on a call after 60 s.
    consent_wait_s: Annotated[float, Meta(ge=0, le=600)] = 40
