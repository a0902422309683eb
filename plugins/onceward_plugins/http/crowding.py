"""Which connection gives way when a listener is full.

Whoever holds the most places loses one, so no address can keep another out. Among that address's
connections the oldest that keeps the server waiting goes first, so a neighbour who shares the
address, and sends a whole request, is served too.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Protocol, TypeVar

from onceward_plugins.http.addresses import Networks

FAIR_SHARE = 16
"""A browser opens six connections. A client with no more than this is never singled out."""


class Occupant(Protocol):
    """What the choice needs to know about a connection."""

    @property
    def networks(self) -> Networks:
        """Where its client is."""

    @property
    def is_being_served(self) -> bool:
        """Whether it is the client who waits, and not the server."""


T = TypeVar("T", bound=Occupant)


def choose_to_drop(oldest_first: Sequence[T]) -> tuple[T, str | None]:
    """The connection to close, and the network that holds more than its share, if one does."""
    groups = [(None, oldest_first), *_crowds(oldest_first)]
    for network, group in reversed(groups):
        if waiting := next((each for each in group if not each.is_being_served), None):
            return waiting, network
        # A request under way is cut only when its sender holds most of the listener.
        if len(group) * 2 > len(oldest_first):
            break
    return group[-1], network


def _crowds(group: Sequence[T]) -> Iterator[tuple[str, Sequence[T]]]:
    """The network with the most connections, then the fullest within that, down to one address."""
    for level in range(len(Networks._fields)):
        network, count = Counter(each.networks[level] for each in group).most_common(1)[0]
        if count <= FAIR_SHARE:
            return
        group = [each for each in group if each.networks[level] == network]
        yield network, group
