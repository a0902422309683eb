"""What the Cloud tells its operators, in Python and over HTTP.

What a provider accepted, what a gateway observed and what a device did are kept apart.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from onceward import Stage

Name = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z",
        description="Up to 64 letters, digits, `_`, `.` or `-`, starting with a letter or digit.",
    ),
]
Count = Annotated[int, Meta(ge=1, le=10_000)]
Position = Annotated[int, Meta(ge=0, le=2**63 - 1)]


class Operator(Struct, frozen=True, kw_only=True):
    """Whoever holds an API token. A gateway knows them as the caller `cloud:NAME`."""

    name: Name
    read_only: bool = False
    gateways: Annotated[tuple[Name, ...], Meta(min_length=1, max_length=1000)] | None = None
    """The only gateways that they see, or None for all."""


ADMIN = Operator(name="admin")


class Gateway(Struct, frozen=True, kw_only=True):
    """One enrolled gateway."""

    name: str
    gateway_id: str
    online: bool | None
    """None while no worker runs, since nobody is then listening."""
    since_ms: int | None
    """When it last came online or went offline. None if it has never been online."""
    enrolled_at_ms: int
    cloned_at_ms: int | None
    """When two copies of it were seen to run. Until it is trusted again, it gets no offers."""
    capabilities: tuple[str, ...]
    """Those that it takes offers of."""
    version: str | None
    key_id: str
    public_key: str
    offer_key: int
    """The number of the newest of the Cloud's offer keys that it trusts."""


class Target(Struct, frozen=True, kw_only=True):
    """A device that a gateway exposes, as it was last observed."""

    target: str
    title: str
    kind: str
    state: dict[str, Any]
    """Its values by point, such as `is_on`. One that is not known is None."""
    observed_at_ms: int | None
    current: bool
    """False if the gateway or its provider is away, so that the state may be old."""


class Job(Struct, frozen=True, kw_only=True):
    """An offer and its receipt. With no receipt, `stage` is `unknown`: it may have run."""

    job_id: str
    gateway: str
    caller: str
    capability: str
    target: str
    arguments: dict[str, Any]
    stage: Stage = Stage.UNKNOWN
    failure_code: str | None = None
    detail: str = ""
    physical_outcome: Literal["unknown"] = "unknown"
    offered_at_ms: int
    expires_at_ms: int
    receipt_at_ms: int | None = None
    """When the receipt arrived. None if it has not."""
    audit_id: str | None = None
    """The entry in the gateway's own audit trail."""
    evidence_digest: str | None = None
    position: int
    """Its place among all jobs. Pass it as `before` to list older ones."""


class Invited(Struct, frozen=True, kw_only=True):
    """An invitation, which is shown only once, and the id that its gateway will have."""

    invitation: str
    gateway_id: str
    expires_at_ms: int


class Entry(Struct, frozen=True, kw_only=True):
    """One line of the record of who did what."""

    position: int
    at_ms: int
    kind: str
    by: str | None
    """An operator's name, or None for what a gateway did."""
    gateway: str | None
    details: dict[str, Any]


class Gateways(Struct, frozen=True):
    gateways: list[Gateway]


class Targets(Struct, frozen=True):
    targets: list[Target]


class Jobs(Struct, frozen=True):
    jobs: list[Job]


class Operators(Struct, frozen=True):
    tokens: list[Operator]


class Entries(Struct, frozen=True):
    entries: list[Entry]


class Token(Struct, frozen=True):
    """It is shown only once."""

    token: str


class Rotation(Struct, frozen=True):
    offer_key: int
