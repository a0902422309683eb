"""Builds the offers that the reference Cloud sends.

A draft is bound to a session and signed only as it is sent, so it can be sent again and again.
"""

import uuid
from dataclasses import dataclass
from typing import Any, TypedDict

from onceward_plugins.cloudlink.wire import Binding, Channel, Members, Signer


class Options(TypedDict, total=False):
    """What a test may choose about an offer. `age_ms` dates it back, to make it stale."""

    subject: str
    job_id: str | None
    lifetime_ms: int
    age_ms: int


@dataclass
class Draft:
    """An offer that is not signed yet. Every sending of it has the same `job_id`."""

    _channel: Channel
    job_id: str
    _issued_at_ms: int
    _expires_at_ms: int
    _intent: Members

    def _signed(self, binding: Binding, signer: Signer) -> Members:
        return self._channel.offer(
            binding, signer, self.job_id, self._intent, self._issued_at_ms, self._expires_at_ms
        )


def draft(
    channel: Channel,
    capability: str,
    target: Members,
    arguments: dict[str, Any],
    now_ms: int,
    *,
    subject: str = "user-homeowner",
    job_id: str | None = None,
    lifetime_ms: int = 60_000,
    age_ms: int = 0,
) -> Draft:
    """An offer that `subject` has authorised and confirmed at the moment of its issue."""
    issued_at_ms = now_ms - age_ms
    intent = channel.intent(capability, target, arguments, subject, issued_at_ms)
    job_id = job_id or str(uuid.uuid4())
    return Draft(channel, job_id, issued_at_ms, issued_at_ms + lifetime_ms, intent)
