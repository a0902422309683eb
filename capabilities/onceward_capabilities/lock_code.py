"""Set or clear the code in one slot of one Z-Wave lock with the command class User Code.

Home Assistant answers 200 for a code that the lock cannot take, and for a lock of another make.
Both are refused here, so that an accepted call is one that could have worked.
"""

from typing import Any

import msgspec

from onceward import Binding, Capability, Operation, Refusal, Step, Traits, hookimpl
from onceward_capabilities.locks import code_capabilities

onceward_api = 1

ACTIONS = _SET, _CLEAR = "zwave_js.set_lock_usercode", "zwave_js.clear_lock_usercode"


def only_zwave(target: Traits) -> None:
    """Refuse a lock of any other make."""
    if target.origin != "zwave_js":
        raise Refusal("CAPABILITY_DENIED", "This lock does not belong to Z-Wave JS.")


SET_CODE, CLEAR_CODE = code_capabilities(
    f"{_SET}.v1",
    f"{_CLEAR}.v1",
    title="Z-Wave",
    check_target=only_zwave,
    steps=(Step(action=_SET, templated=("usercode",)), Step(action=_CLEAR)),
)


def _binding(capability: Capability[Any], action: str) -> Binding[Any]:
    return Binding(
        capability=capability.id,
        adapter="homeassistant",
        operations=(action,),
        translate=lambda slot, _: Operation(action, msgspec.structs.asdict(slot)),
    )


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    """Offer both capabilities to the gateway."""
    return [SET_CODE, CLEAR_CODE]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    """Bind them to Home Assistant's slot actions."""
    return [_binding(SET_CODE, _SET), _binding(CLEAR_CODE, _CLEAR)]
