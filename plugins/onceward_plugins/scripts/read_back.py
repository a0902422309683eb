"""Asks a lock whether its slots hold the codes that a script sets.

The answer is an observation, and never changes a receipt.
"""

from typing import Literal

import msgspec
from msgspec import Struct

from onceward import Refusal
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.step_jobs import stable_target

LOCK_CAPABILITIES = ("zwave_js.set_lock_usercode.v1", "zwave_js.clear_lock_usercode.v1")

Word = Literal["match", "differs", "empty", "masked"]

WORDS: dict[Word, str] = {
    "match": "holds the script's code",
    "differs": "holds another code",
    "empty": "is empty",
    "masked": "does not show what it holds",
}


class ReadBack(Struct, frozen=True, kw_only=True):
    """How the slot of one lock step compares with that step's code."""

    step: int
    target: str
    code_slot: int
    observed: Word

    def __str__(self) -> str:
        return f"Slot {self.code_slot} of {self.target} {WORDS[self.observed]}."


async def read_back(library: Library, name: str) -> list[ReadBack]:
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
        if taken.capability in LOCK_CAPABILITIES:
            values = await library.literals(step, index, approval)
            slot, lock = values["code_slot"], stable_target(taken).partition("/")[2]
            word = await library.provider.read(
                "lock_code", str, lock=lock, slot=slot, code=values.get("usercode"), refresh=True
            )
            observed = msgspec.convert(word, Word)
            found.append(
                ReadBack(step=index, target=taken.target, code_slot=slot, observed=observed)
            )
    return found
