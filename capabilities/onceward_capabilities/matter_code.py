"""Set or clear the PIN at one index of one Matter lock.

Matter takes the index 65534 to mean every PIN, so no slot reaches that far.
"""

from typing import Any

from onceward import Binding, Capability, Operation, Refusal, Traits, hookimpl
from onceward_capabilities.locks import CodeInSlot, CodeSlot, code_capabilities

onceward_api = 1

SET_PIN, CLEAR_PIN = "matter.set_lock_credential", "matter.clear_lock_credential"


def _only_matter(target: Traits) -> None:
    if target.origin != "matter":
        raise Refusal("CAPABILITY_DENIED", "This is not a Matter lock.")


SET_CODE, CLEAR_CODE = code_capabilities(
    "matter.set_lock_code.v1",
    "matter.clear_lock_code.v1",
    title="Matter",
    check_target=_only_matter,
    highest_slot=65_533,
)


def _set(given: CodeInSlot, _: Traits) -> Operation:
    return Operation(SET_PIN, {**_pin(given), "credential_data": given.usercode})


def _clear(given: CodeSlot, _: Traits) -> Operation:
    return Operation(CLEAR_PIN, _pin(given))


def _pin(given: CodeSlot) -> dict[str, Any]:
    return {"credential_type": "pin", "credential_index": given.code_slot}


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    """Offer both capabilities to the gateway."""
    return [SET_CODE, CLEAR_CODE]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    """Bind them to Home Assistant's credential actions."""
    return [
        Binding(
            capability=SET_CODE.id, adapter="homeassistant", operations=(SET_PIN,), translate=_set
        ),
        Binding(
            capability=CLEAR_CODE.id,
            adapter="homeassistant",
            operations=(CLEAR_PIN,),
            translate=_clear,
        ),
    ]
