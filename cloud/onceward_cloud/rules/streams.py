"""A Cloud's side of one gateway's streams.

It acknowledges a position only once it holds every earlier one.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass, field
from typing import Any

from onceward import Refusal
from onceward_plugins.cloudlink.wire import Envelope, Members

_REMEMBERED_POSITIONS = 8192


@dataclass
class Epoch:
    """What the Cloud holds of one epoch of one stream."""

    carries: tuple[str, str | None]
    """The kind of message, and the integration if it has one."""
    acknowledged: int = 0
    held: dict[int, tuple[str, str, int]] = field(default_factory=dict)


def check_prefix(
    acknowledged: int, position: int, held: Container[int], lost: Iterable[range] = ()
) -> None:
    """Whether `position` may be acknowledged: all up to it is held, or was declared lost."""
    lost = tuple(lost)
    for each in range(acknowledged + 1, position + 1):
        if each not in held and not any(each in span for span in lost):
            raise Refusal("ACK_PREFIX_GAP", f"Position {each} has not arrived.")


class Streams:
    """Takes deliveries in order, and tells a repeat from a conflict."""

    def __init__(self) -> None:
        self.epochs: dict[tuple[str, int], Epoch] = {}

    def admit(
        self, uplink: Envelope[Any], members: Members, now_ms: int, apply: Callable[[], object]
    ) -> bool:
        """Apply a new delivery, or recognise a repeat and return False. Either gets an ACK."""
        place = uplink.delivery
        uplink.check_content(members, now_ms)
        key, carries = (place.stream_id, place.stream_epoch), carried_by(uplink)
        epoch = self.epochs.get(key) or Epoch(carries)
        if epoch.carries != carries:
            raise Refusal("STREAM_BINDING_CONFLICT", "The epoch carries something else.")
        content = place.batch_id, place.digest, uplink.sent_at_ms
        if place.position <= epoch.acknowledged:
            if epoch.held.get(place.position, content) != content:
                raise Refusal("DIGEST_CONFLICT", "The position holds other content.")
            return False
        check_prefix(epoch.acknowledged, place.position, (place.position,))
        apply()
        self.epochs[key] = epoch
        epoch.acknowledged = place.position
        epoch.held[place.position] = content
        epoch.held.pop(place.position - _REMEMBERED_POSITIONS, None)
        return True


def carried_by(uplink: Envelope[Any]) -> tuple[str, str | None]:
    """The kind of message and its integration. One epoch carries only one such pair."""
    return uplink.message_kind, getattr(uplink.payload, "integration_id", None)
