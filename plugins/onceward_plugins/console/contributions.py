"""What a plugin can hand to `host.contribute` for the console to show.

Nothing here imports the web server, so a plugin that also runs without one pays nothing for it.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Literal

from onceward import Located, Refusal
from onceward_plugins.wording import Words


@dataclass(frozen=True, kw_only=True)
class Card:
    """What a panel shows at one moment. Its texts are escaped, and backticks mark code."""

    title: str
    text: str = ""
    note: str = ""
    """Small print below the text."""
    state: str = ""
    """A word or two beside the title, such as "Paused"."""
    tone: Literal["", "ok", "warn", "bad"] = ""
    """The colour of that word."""
    on: bool | None = None
    """Gives an admin a switch in this position, which calls `Panel.switch`."""
    template: str | None = None
    """One of the plugin's templates, to include below the text. It reads `card.data`."""
    data: Any = None


class Panel:
    """A plugin's place on the overview. Admins and viewers both see it."""

    name: str
    """Tells it from other panels, so start it with the plugin's name."""
    is_connection: bool = False
    """Whether the plugin called `name` is listed under Connections even while all is well."""

    async def show(self, words: Words) -> Card | None:
        """What to show now, if anything. An open overview asks every few seconds."""
        raise NotImplementedError

    async def switch(self, on: bool, by: str) -> str:
        """An admin, the caller `by`, has moved the switch. Audit it, and return a notice."""
        raise Refusal("NOT_SUPPORTED", "This panel has no switch.")


@dataclass(frozen=True)
class GrantedElsewhere:
    """Keeps a capability off the New grant form, since only its plugin's own grants work."""

    capability: str
    advice: str
    """What the owner should do instead."""
    why_not_in_pass: Callable[[Located], Awaitable[str | None]] | None = None
    """Given, a guest pass may hold it on each target for which this returns no reason."""
