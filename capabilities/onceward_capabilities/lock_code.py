"""Set or clear the code in one slot of one Z-Wave lock.

Home Assistant answers 200 for a code that the lock cannot take, and for a lock of another make.
Both are refused here, so that an accepted call is one that could have worked.
"""

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from onceward import Arguments, Binding, Capability, Operation, Refusal, Step, Traits, hookimpl

onceward_api = 1


class Slot(Arguments, frozen=True):
    """One code slot."""

    # To a Z-Wave lock, slot 0 means every slot.
    code_slot: Annotated[int, Meta(ge=1, le=65_535)]


class Code(Slot, frozen=True):
    """A slot, and the digits to put in it."""

    usercode: Annotated[
        str,
        Meta(pattern=r"^[0-9]{4,10}\Z", description="4 to 10 of the digits 0-9, in quotes"),
    ]


def check_target(target: Traits) -> None:
    """Refuse a lock that is not Z-Wave JS's."""
    if target.origin != "zwave_js":
        raise Refusal("CAPABILITY_DENIED", "This lock does not belong to Z-Wave JS.")


SET_CODE = Capability(
    id="zwave_js.set_lock_usercode.v1",
    summary="Put a listed code in a listed slot of a Z-Wave lock.",
    arguments=Code,
    kinds=("lock",),
    check_target=check_target,
    secret_fields=("usercode",),
    pinned_fields=("code_slot", "usercode"),
    allows_groups=False,
    threats=(
        "Whoever knows a listed code can open the door once it is set, even after the grant ends, "
        "and the slot's earlier code stops working. The holder chooses no lock, slot or code."
    ),
    steps=(Step(action="zwave_js.set_lock_usercode", templated=("usercode",)),),
)

CLEAR_CODE = Capability(
    id="zwave_js.clear_lock_usercode.v1",
    summary="Empty a listed slot of a Z-Wave lock.",
    arguments=Slot,
    kinds=("lock",),
    check_target=check_target,
    pinned_fields=("code_slot",),
    allows_groups=False,
    threats=(
        "The holder can lock out whoever uses the code in a listed slot. Slot 0, which would "
        "clear every code, is refused."
    ),
    steps=(Step(action="zwave_js.clear_lock_usercode"),),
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
    """Offer this module's capabilities to the gateway."""
    return [SET_CODE, CLEAR_CODE]


@hookimpl
def register_bindings() -> list[Binding[Any]]:
    """Say how each adapter carries them out."""
    return [
        _binding(SET_CODE, "zwave_js.set_lock_usercode"),
        _binding(CLEAR_CODE, "zwave_js.clear_lock_usercode"),
    ]
