"""Asks a lock whether its slots hold the codes that a script sets.

The answer is an observation, and never changes a receipt.
"""

from msgspec import Struct

from onceward import Host, Refusal
from onceward_capabilities.locks import LockKind, Reading, kind_of
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.step_jobs import stable_target

WORDS: dict[Reading, str] = {
    "match": "holds the script's code",
    "differs": "holds another code",
    "empty": "is empty",
    "masked": "does not show what it holds",
    "inactive": "is in use, but opens nothing",
    "unknown": "cannot be read",
}


class ReadBack(Struct, frozen=True, kw_only=True):
    """How the slot of one lock step compares with that step's code."""

    step: int
    target: str
    code_slot: int
    observed: Reading

    def __str__(self) -> str:
        return f"Slot {self.code_slot} of {self.target} {WORDS[self.observed]}."


def lock_capabilities(host: Host) -> set[str]:
    """Those that set or clear a code, in any kind of lock."""
    kinds = host.contributions(LockKind)
    return {each for kind in kinds for each in (kind.set_code, kind.clear_code)}


async def read_back(host: Host, library: Library, name: str) -> list[ReadBack]:
    """Compare the slot of each lock step with the code that a run would set now."""
    reading = await library.read(name)
    approval = library.approvals.current.get(name)
    if approval is None:
        raise Refusal("APPROVAL_NOT_FOUND", "This script has no approval.")
    approval.check_not_paused()
    if reading.problem or reading.departs_from(approval.snapshot):
        raise reading.problem or Refusal("SNAPSHOT_CONFLICT", "The script has just changed.")
    found = []
    for index, (step, taken) in enumerate(zip(reading.steps, reading.snapshot, strict=True)):
        if taken.capability in lock_capabilities(host):
            values = await library.literals(step, index, approval)
            slot, lock = values["code_slot"], host.check_fit(taken.capability, stable_target(taken))
            observed = await (await kind_of(host, lock)).read(lock, slot, values.get("usercode"))
            found.append(
                ReadBack(step=index, target=taken.target, code_slot=slot, observed=observed)
            )
    return found
