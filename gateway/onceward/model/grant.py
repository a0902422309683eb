"""Grants, as plugins write them and read them back.

They are the only form of authority, and come in sets that share their limits.
"""

from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward.model.limits import Range, Values


class Grant(Struct, frozen=True, kw_only=True):
    """Lets one caller use one capability on some targets. It is stored in a `GrantSet`."""

    who: str
    """One caller, with its source's prefix: `api:admin`."""
    capability: str
    targets: tuple[str, ...]
    """Each is `adapter/name`, or `adapter/#id` for a stable id."""
    arguments: dict[str, tuple[Any, ...]] = {}
    """The only values that these arguments may take. Secret ones read back as keyed digests."""
    spends: bool = True
    """Whether its jobs count against the set's uses and rate, and are limited by them."""
    ranges: dict[str, Range] = {}
    """The only numbers that these arguments may take."""
    ask: bool = False
    """Each job needs a person's consent, unless another grant allows it without."""

    @property
    def limits(self) -> dict[str, Values]:
        """Its `arguments` and `ranges` together, as `Capability.describe_limits` takes them."""
        return {**self.arguments, **self.ranges}


class Rate(Struct, frozen=True, forbid_unknown_fields=True):
    """At most `uses` jobs in any `per_s` seconds."""

    uses: Annotated[int, Meta(ge=1, le=100_000)]
    per_s: Annotated[int, Meta(ge=1, le=366 * 86_400)]


class GrantSet(Struct, frozen=True, kw_only=True):
    """Grants that share a window, a use count and a revocation."""

    id: str
    """Starts with its owner's name and a colon. It appears in the audit, so keep it opaque."""
    grants: tuple[Grant, ...]
    starts_at_ms: int | None = None
    ends_at_ms: int | None = None
    max_uses: int | None = None
    rate: Rate | None = None
    hours: tuple[str, ...] = ()
    """The only times of the week when it is in force, as `WeeklyHours` reads them."""
    note: str = ""
    protective: bool = False
    """Its jobs only take access away. Declared so, it stays in force when all else is suspended."""


class StoredGrantSet(GrantSet, frozen=True, kw_only=True):
    """A set with what has become of it."""

    used: int
    created_at_ms: int
    revoked_at_ms: int | None
    suspended: bool
    """A restore or lost commits suspended it, and the owner has not confirmed it."""
    declared: bool
    """It comes from the configuration file, and ends when it is removed there."""
    dormant: bool = False
    """It allows nothing for now, because the plugin with its capability failed to load."""
    devices: dict[str, str] = {}
    """The `adapter/#id` that it holds for each of its targets that has resolved so far."""
