"""The link's status, as its controls return it.

Commands import this module, so it imports nothing heavy.
"""

from typing import Literal

from msgspec import Struct

State = Literal["stopped", "connecting", "handshaking", "connected"]


class IntegrationStatus(Struct, frozen=True, kw_only=True):
    """What is exposed of one adapter, and why it cannot be sent if it cannot."""

    name: str
    generation: int | None
    entities: int
    problem: str | None


class LinkStatus(Struct, frozen=True, kw_only=True):
    state: State
    detail: str
    gateway_id: str
    key_id: str | None
    public_key: str | None
    control: bool
    paused: bool
    paused_by: str | None
    paused_at_ms: int | None
    pending_receipts: int
    oldest_pending_s: float
    set_aside_receipts: int
    clock_offset_s: float | None
    """How far the Cloud's clock is ahead of this machine's."""
    refused: dict[str, int]
    """Downlinks turned away since the start, by failure code."""
    integrations: list[IntegrationStatus]


class WaitingReceipt(Struct, frozen=True, kw_only=True):
    """A receipt that the Cloud has not acknowledged."""

    job_id: str
    state: str
    stage: str
    failure_code: str | None
    queued_at_ms: int
