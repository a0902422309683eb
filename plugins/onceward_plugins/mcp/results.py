"""What the tools answer.

Each answer is JSON, and only its `note` is the gateway's own advice. Text from a device or a
person stays inside a string of its own, where it cannot pass for that.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec

from onceward import Allowance, Consent, Receipt, Refusal, Stage

ASKED_AMISS = (
    "ARGUMENT_DENIED",
    "CAPABILITY_DENIED",
    "CAPABILITY_UNKNOWN",
    "CAPABILITY_UNSUPPORTED",
    "INVALID_ARGUMENTS",
    "TARGET_EXCLUDED",
    "TARGET_NOT_FOUND",
)
"""The refusals after which it helps to know what is allowed."""

_MAX_NAMED = 20
_BRIEF = ("job_id", "stage", "failure_code", "detail", "consent_state", "allowed", "note")
_EARLIER = "This is the receipt of an earlier call. Nothing was done now. "
_STAGES = {
    Stage.PROVIDER_ACCEPTED: "The home accepted the call. That does not prove that a device moved.",
    Stage.PROVIDER_REJECTED: "The home refused the call before acting.",
    Stage.EDGE_REJECTED: "Nothing was sent to the home.",
    Stage.EDGE_ACCEPTED: "The job is still under way. Do not send it again.",
    Stage.UNKNOWN: "The device may or may not have acted. Do not try again, under any job_id. "
    "Tell the person, so that they can look.",
}
_STILL_WAITING = (
    "Still waiting for the owner's consent, and nothing has been done. Tell the person. To go on "
    "waiting, call act again with this job_id and the same arguments."
)
_CONSENTS = {
    "pending": _STILL_WAITING,
    "suspended": _STILL_WAITING,
    "allowed": "The owner has said yes, but nothing has been done yet. Within two minutes, call "
    "act again with this job_id and the same arguments.",
    "denied": "The owner said no. Nothing was done. Do not ask again unless the person tells you.",
    "used": "Another call has used the owner's yes. This one did nothing. Do not try again.",
    "lapsed": "The request lapsed, and nothing was done. To ask again, leave job_id out.",
}


class Result(NamedTuple):
    whole: dict[str, Any]
    """The structured content."""
    brief: dict[str, Any]
    """The text, which is all that some models get."""
    is_error: bool


def targets(allowances: Sequence[Allowance]) -> Result:
    brief = [
        {
            "target": each.target,
            "title": each.title,
            "state": each.state,
            **({"unit": each.unit} if each.unit else {}),
            "capabilities": [
                {"id": allowed.id, "arguments": allowed.arguments}
                | ({"needs_consent": True} if allowed.ask else {})
                | {
                    f"{one.argument}_now": one.value
                    for one in allowed.inputs
                    if one.value is not None
                }
                for allowed in each.capabilities
                if allowed.takes_jobs
            ],
        }
        for each in allowances
    ]
    return Result({"targets": allowances}, {"targets": brief}, False)


def acted(
    job_id: str, receipt: Receipt, *, is_repeat: bool, instead: dict[str, Any] | None = None
) -> Result:
    note = _EARLIER * is_repeat + _STAGES[receipt.stage]
    more = {"repeat": is_repeat, "note": note} | ({"allowed": instead} if instead else {})
    return _of_receipt(job_id, receipt, more)


def unconsented(job_id: str, receipt: Receipt, consent: Consent | None) -> Result:
    state = consent.state if consent else "lapsed"
    result = _of_receipt(job_id, receipt, {"consent_state": state, "note": _CONSENTS[state]})
    del result.brief["detail"]  # It tells other callers to use a new job id.
    return result


def read_back(result: Result) -> Result:
    """To read a receipt is no error, whatever it says."""
    return result._replace(is_error=False)


def refused(refusal: Refusal, job_id: object) -> Result:
    """For a call that made no job."""
    answer = {
        "failure_code": refusal.code,
        "detail": refusal.detail,
        "note": "Nothing was done now.",
    }
    if isinstance(job_id, str):
        answer = {"job_id": job_id[:200], **answer}
    return Result(answer, answer, True)


def instead(allowances: Sequence[Allowance], written: str) -> dict[str, Any]:
    """What the caller may do with the target that it named or, failing that, which it has."""
    for each in allowances:
        if written in (each.target, each.identity):
            return {one.id: one.arguments for one in each.capabilities if one.takes_jobs}
    return {"targets": [each.target for each in allowances[:_MAX_NAMED]]} | (
        {"more": "Call list_targets."} if len(allowances) > _MAX_NAMED else {}
    )


def _of_receipt(job_id: str, receipt: Receipt, more: dict[str, Any]) -> Result:
    whole = msgspec.to_builtins(receipt) | {"job_id": job_id} | more
    brief = {key: whole[key] for key in _BRIEF if whole.get(key)}
    return Result(whole, brief, receipt.stage is not Stage.PROVIDER_ACCEPTED)
