"""What a plugin can hand to `host.contribute`, so that the owner is told of something.

Nothing here sends, so a plugin works the same whether or not `[plugins.notify]` is enabled.
"""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass

from onceward_plugins.wording import Words

__all__ = ["Notice", "NoticeKind"]


@dataclass(frozen=True, kw_only=True)
class Notice:
    """One condition that holds now. The owner is told once, however often it is reported."""

    key: str
    """Tells it from others of its kind, and stays the same while it holds."""
    text: str
    """Plain text with no secret. It is never stored, so it may hold a name."""
    path: str = "/"
    """The console's page that says more."""
    cause: str = ""
    """The caller or thing that brought it about. Each may bring only so many notices."""
    fleeting: bool = False
    """If it has ended before it could be delivered, it is not worth a mention."""


@dataclass(frozen=True, kw_only=True)
class NoticeKind:
    """A kind of notice. Findings whose `kind` is this name are sent under it too."""

    name: str
    """The word with which the owner can drop it."""
    title: str
    """The heading of each notice. It may become an e-mail's subject, so use your own words."""
    current: Callable[[Words], Awaitable[Iterable[Notice]]] | None = None
    """Gives those that hold now. It is called every few seconds."""
