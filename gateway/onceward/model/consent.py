"""A request for a person's consent, as pages and callers see it. It holds no secret argument."""

from typing import Any, Literal

from msgspec import Struct

ConsentState = Literal["pending", "allowed", "denied", "used", "lapsed", "suspended"]


class Consent(Struct, frozen=True, kw_only=True):
    """One question to the owner: may this caller do exactly this, once?"""

    id: str
    state: ConsentState
    """`allowed` is a yes that no job has `used` yet. `suspended` is `pending` after a restore."""
    caller: str
    on_behalf_of: str | None
    capability: str
    target: str
    arguments: dict[str, Any]
    """Secret fields read `(secret)`."""
    sentence: str
    """What is asked, in the capability's own words: `unlock Front door`."""
    grant: str
    """The id of the set under which it is asked."""
    asked_at_ms: int
    lapses_at_ms: int
    """When the question ends unanswered or, after a yes, when the yes does."""
    decided_by: str | None
    job_id: str | None
    """The job that used the yes."""
