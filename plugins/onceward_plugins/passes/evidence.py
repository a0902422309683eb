"""What a reading of its slot says about one code, given what was sent. It does no I/O.

A set that had no answer may still be on its way. Until it is seen to arrive or is long overdue, a
slot without the code is not final.
"""

from msgspec.structs import replace

from onceward import Stage
from onceward_capabilities.locks import Reading
from onceward_plugins.passes.model import Code

OVERDUE_MS = 10 * 60_000

_HAS_A_CODE = ("match", "masked")


def after_set(code: Code, stage: Stage, now_ms: int) -> Code:
    """The code once a set job has ended at this stage."""
    if stage not in (Stage.PROVIDER_ACCEPTED, Stage.UNKNOWN):
        return code
    return replace(
        code,
        unseen_sets=code.unseen_sets + 1,
        overdue_at_ms=now_ms + OVERDUE_MS,
        unanswered=code.unanswered or stage is Stage.UNKNOWN,
    )


def after_reading(code: Code, seen: Reading, now_ms: int) -> Code:
    """The code with this reading as its `seen`. What no set accounts for counts as `differs`."""
    is_new = code.seen in ("empty", "differs")
    if seen in ("masked", "inactive") and is_new and not code.unseen_sets:
        seen = "differs"
    unseen = code.unseen_sets
    if seen not in _HAS_A_CODE and now_ms >= code.overdue_at_ms:
        unseen = 0
    elif seen in _HAS_A_CODE and code.seen not in _HAS_A_CODE:
        unseen = max(0, unseen - 1)
    return replace(code, seen=seen, unseen_sets=unseen, unanswered=code.unanswered and unseen > 0)
