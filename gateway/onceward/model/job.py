"""A job from the outside: what is asked, what would be sent, and what is known afterwards."""

from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, Literal, Self

from msgspec import Struct

from onceward.errors import checked_code
from onceward.model.capability import Arguments, Operation
from onceward.model.target import Target


class Stage(StrEnum):
    """How far a job is known to have got. The edge is this gateway.

    Every stage but `EDGE_ACCEPTED` is final, and none says what the device did.
    """

    EDGE_ACCEPTED = "edge-accepted"
    """It is recorded, and under way."""
    EDGE_REJECTED = "edge-rejected"
    """Nothing was sent."""
    PROVIDER_ACCEPTED = "provider-accepted"
    """The provider took the call."""
    PROVIDER_REJECTED = "provider-rejected"
    """The provider refused before it acted."""
    UNKNOWN = "unknown"
    """The provider may have acted. The job is never sent again."""


class Request(Struct, frozen=True, kw_only=True):
    """What an authenticated caller asks. `job_id` and `caller` carry the source's prefix."""

    job_id: str
    caller: str
    capability: str
    target: str
    """`adapter/name`, or `adapter/#id` for a stable id."""
    arguments: Mapping[str, Any]
    on_behalf_of: str | None = None
    expires_at_ms: int | None = None
    issued_at_ms: int | None = None
    """When it was first decided. One that is older than a restore may already have run."""
    fingerprint: str = ""
    """Whatever else must match for a repeat of this id to be the same job."""
    context: bytes | None = None
    """Stored with the job, and handed to the source's `on_final`. Never a secret."""
    precondition: Callable[[], None] | None = None
    """Raises `Refusal`. Called on validation, and again just before sending."""

    def __repr__(self) -> str:
        return f"Request({self.job_id!r}, ...)"  # An argument may be a secret.


class Plan(Struct, frozen=True, kw_only=True):
    """A valid request, resolved against the current topology. Policies judge this."""

    caller: str
    capability: str
    adapter: str
    target: Target
    arguments: Arguments
    operation: Operation


class Outcome(Struct, frozen=True):
    """An adapter's honest account of one call. Build it with one of the four class methods."""

    stage: Stage
    failure_code: str | None
    detail: str

    @classmethod
    def accepted(cls, evidence: str = "") -> Self:
        """The provider took the call. `evidence` says how that is known."""
        return cls(Stage.PROVIDER_ACCEPTED, None, evidence)

    @classmethod
    def rejected(cls, detail: str, code: str = "PROVIDER_REJECTED") -> Self:
        """The provider refused before it acted."""
        return cls(Stage.PROVIDER_REJECTED, checked_code(code), detail)

    @classmethod
    def not_sent(cls, detail: str, code: str = "PROVIDER_UNAVAILABLE") -> Self:
        """Provably, nothing left the gateway."""
        return cls(Stage.EDGE_REJECTED, checked_code(code), detail)

    @classmethod
    def unknown(cls, detail: str, code: str = "PROVIDER_OUTCOME_UNKNOWN") -> Self:
        """Anything else: the provider may have acted."""
        return cls(Stage.UNKNOWN, checked_code(code), detail)


class Receipt(Struct, frozen=True, kw_only=True):
    """All that is known of a job. Once it is pruned, that is little more than its stage."""

    job_id: str
    stage: Stage
    failure_code: str | None = None
    detail: str = ""
    physical_outcome: Literal["unknown"] = "unknown"
    caller: str = ""
    on_behalf_of: str | None = None
    capability: str = ""
    target: str = ""
    arguments: dict[str, Any] = {}
    """Secret fields read `(secret)`. Empty if the arguments were never found valid."""
    grant: str | None = None
    """The id of the set that allowed it."""
    consent: str | None = None
    """The id of the request for consent that it made, or whose yes it used."""
    received_at_ms: int | None = None
    attempted_at_ms: int | None = None
    finished_at_ms: int | None = None
    audit_id: str | None = None
    evidence_digest: str | None = None
    """The hash of the audit entry that records the outcome."""


class Preview(Struct, frozen=True, kw_only=True):
    """The result of a dry run."""

    allowed: bool
    failure_code: str | None = None
    detail: str = ""
    grant: str | None = None
    operation: str | None = None
    data: dict[str, Any] = {}
    """The operation's data. All of it reads `(secret)` if the capability has a secret field."""
    warnings: tuple[str, ...] = ()
    """What else would stop the real call, such as a revoked credential."""
