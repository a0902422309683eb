"""Whether a set of grants makes sense. One that does not is refused whole, before it is stored."""

import re
from collections.abc import Mapping
from typing import Any

from onceward.authority import arguments
from onceward.errors import Refusal
from onceward.hours import WeeklyHours
from onceward.model.capability import Capability
from onceward.model.grant import Grant, GrantSet

PREFIXED = re.compile(r"[a-z][a-z0-9_-]{0,31}:[!-~]{1,400}")
TARGET = re.compile(r"[A-Za-z0-9][\w.-]{0,63}/[^\s*,]{1,255}")


def checked(grant_set: GrantSet, capabilities: Mapping[str, Capability[Any]]) -> list[Grant]:
    """The set's grants with their values normalised. Raises `Refusal` if it makes no sense."""
    starts_at_ms, ends_at_ms = grant_set.starts_at_ms, grant_set.ends_at_ms
    if not PREFIXED.fullmatch(grant_set.id):
        raise Refusal("INVALID_GRANT", "A grant's id is its owner, a colon and a name, no spaces.")
    if starts_at_ms is not None and ends_at_ms is not None and ends_at_ms <= starts_at_ms:
        raise Refusal("INVALID_GRANT", "The grant ends before it starts.")
    try:
        WeeklyHours(grant_set.hours)
    except ValueError as error:
        raise Refusal("INVALID_GRANT", f"The grant's hours: {error}.") from None
    grants = []
    for grant in grant_set.grants:
        if not PREFIXED.fullmatch(grant.who) or "*" in grant.who:
            raise Refusal(
                "INVALID_GRANT", f"{grant.who!r} is not one caller with its prefix, like api:admin."
            )
        for target in grant.targets:
            if not TARGET.fullmatch(target):
                raise Refusal(
                    "INVALID_GRANT",
                    f"{target!r} is not one target, like home/light.lamp. Grants take no patterns.",
                )
        if capability := capabilities.get(grant.capability):
            if grant.ask and not capability.takes_jobs:
                raise Refusal("INVALID_GRANT", f"{capability.id} takes no job, so it cannot ask.")
            grant = arguments.checked_limits(capability, grant)
        elif grant.limits:
            # Nobody can say which of its values are secret.
            raise Refusal("INVALID_GRANT", f"The capability {grant.capability} is not loaded.")
        grants.append(grant)
    return grants
