"""Set or clear the code in one slot of one Z-Wave lock with the command class User Credential.

Such a lock gives each code to a user. Slot N is user N with its PIN in PIN slot N, and clearing it
deletes that user, so none is left behind.
"""

from typing import Any

from onceward import Binding, Capability, Operation, Traits, hookimpl
from onceward_capabilities.lock_code import only_zwave
from onceward_capabilities.locks import CodeInSlot, CodeSlot, code_capabilities

onceward_api = 1

USER_NAME = "Onceward"
"""It tells the users that were made here from everyone else's."""

ACTIONS = _SET, _CLEAR = "zwave_js.set_user", "zwave_js.delete_user"

SET_CODE, CLEAR_CODE = code_capabilities(
    "zwave_js.set_user_pin.v1",
    "zwave_js.delete_user.v1",
    title="Z-Wave User Credential",
    check_target=only_zwave,
)


def _set(given: CodeInSlot, _: Traits) -> Operation:
    slot = dict.fromkeys(("user_id", "credential_slot"), given.code_slot)
    pin = {"credential_type": "pin_code", "credential_data": given.usercode}
    return Operation(_SET, {**slot, **pin, "user_name": USER_NAME, "active": True})


def _clear(given: CodeSlot, _: Traits) -> Operation:
    return Operation(_CLEAR, {"user_id": given.code_slot})


@hookimpl
def register_capabilities() -> list[Capability[Any]]:
    """Offer both capabilities to the gateway."""
    return [SET_CODE, CLEAR_CODE]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    """Bind them to Home Assistant's user actions."""
    home = "homeassistant"
    return [
        Binding(capability=SET_CODE.id, adapter=home, operations=(_SET,), translate=_set),
        Binding(capability=CLEAR_CODE.id, adapter=home, operations=(_CLEAR,), translate=_clear),
    ]
