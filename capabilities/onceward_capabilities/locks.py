"""A kind of lock: how codes get into one make of lock, and what can be read back.

A kind causes no effect. It names two capabilities, so each write is a job like any other, and no
reading or event ever carries a code.
"""

import hmac
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from onceward import Arguments, Capability, Control, Host, Located, Plan, Refusal, Step, Traits

__all__ = [
    "CodeInSlot",
    "CodeSlot",
    "LockEvent",
    "LockKind",
    "Reading",
    "code_capabilities",
    "compare_code",
    "kind_of",
]

Reading = Literal["match", "differs", "masked", "inactive", "empty", "unknown"]
"""What a slot holds, compared with one code.

`match` and `differs` prove whose code it is. `masked`, `inactive` and `empty` prove only occupancy:
a code that is not shown; something that opens nothing, such as this code switched off or a user
with no code; and nothing at all, not even a user. `unknown` proves nothing, and no job follows it.
"""


class CodeSlot(Arguments, frozen=True):
    """The arguments of a capability that clears a code. Slots count from 1."""

    code_slot: Annotated[int, Meta(ge=1, le=65_535)]


class CodeInSlot(CodeSlot, frozen=True):
    """The arguments of a capability that sets a code."""

    usercode: Annotated[
        str,
        Meta(pattern=r"^[0-9]{4,10}\Z", description="4 to 10 of the digits 0-9, in quotes"),
    ]


class LockEvent(Struct, frozen=True):
    """What an adapter emits as `lock_event`, as plain data, when a lock reports its use."""

    lock: str
    """The target's name, without its adapter."""
    lock_id: str | None
    action: str
    """`lock` or `unlock`; `operate` if it does not say which; or `other`."""
    method: str
    """`keypad`, `manual`, `remote`, `auto` or `other`."""
    slot: int | None = None
    """None if the lock does not name it."""
    label: str = ""


class LockKind:
    """One way of keeping codes in a lock. An adapter or a service hands it to `host.contribute`."""

    title: str
    """What the owner calls such locks, such as `Matter`."""
    set_code: str
    """The id of a capability that takes `CodeInSlot`."""
    clear_code: str
    """The id of one that takes `CodeSlot`, and also removes any user that the first made.

    If the lock takes no clear for an empty slot, and says it is empty, refuse with `SLOT_EMPTY`.
    """
    shows_digits: bool = False
    """Whether a reading can, as a rule, say `match`."""
    names_slot: bool = False
    """Whether a `LockEvent` from the keypad says which slot's code was used."""

    async def fits(self, lock: Located) -> bool:
        """Whether a lock, of any adapter, is of this kind. Raise `Refusal` if that is not known."""
        raise NotImplementedError

    async def read(self, lock: Located, slot: int, code: str | None) -> Reading:
        """Ask the lock itself: a write may follow, and `empty` must not let it replace a code.

        Raise `Refusal` if it does not answer, with `SLOT_NOT_FOUND` if it has no such slot.
        """
        raise NotImplementedError

    async def recall(
        self, lock: Located, slots: Collection[int], code: str | None
    ) -> dict[int, Reading]:
        """Those of `slots` that exist, and any others that it is cheap to tell of.

        It may come from a cache, to spare the lock's battery. By default each slot is `read`.
        """
        found: dict[int, Reading] = {}
        for slot in slots:
            try:
                found[slot] = await self.read(lock, slot, code)
            except Refusal as refusal:
                if refusal.code != "SLOT_NOT_FOUND":
                    raise
        return found

    def may_write(self, plan: Plan, slot: int) -> bool:
        """Whether a job could change this slot. By default, if it is one of this kind's two."""
        is_own = plan.capability in (self.set_code, self.clear_code)
        return is_own and getattr(plan.arguments, "code_slot", None) == slot


async def kind_of(host: Host, lock: Located) -> LockKind:
    """The kind of this lock. If it has none, the `Refusal` lists the kinds that take codes."""
    kinds = [
        kind
        for kind in host.contributions(LockKind)
        if {kind.set_code, kind.clear_code} <= host.capabilities.keys()
    ]
    for kind in kinds if lock.target.traits.kind == "lock" else ():
        if await kind.fits(lock):
            return kind
    titles = ", ".join(sorted({kind.title for kind in kinds})) or "none"
    raise Refusal(
        "LOCK_UNSUPPORTED",
        f"{lock.name} is not a kind of lock that takes codes. These kinds do: {titles}. "
        "A plugin can add another.",
    )


def compare_code(shown: object, code: str | None) -> Reading:
    """What an occupied slot reads as, given what the lock shows of it. Asterisks are `masked`."""
    if not isinstance(shown, str) or not shown.strip("*"):
        return "masked"
    is_same = code is not None and hmac.compare_digest(shown.encode(), code.encode())
    return "match" if is_same else "differs"


def code_capabilities(
    set_code: str,
    clear_code: str,
    *,
    title: str,
    check_target: Callable[[Traits], None],
    highest_slot: int = 65_535,
    steps: tuple[Step, Step] | None = None,
) -> list[Capability[Any]]:
    """A kind's two capabilities. Keep `highest_slot` below any index that means every slot."""

    def check(given: CodeSlot, _: Traits) -> None:
        if given.code_slot > highest_slot:
            raise Refusal("SLOT_NOT_FOUND", f"A {title} lock has no slot above {highest_slot}.")

    shared: dict[str, Any] = {
        "kinds": ("lock",),
        "check_target": check_target,
        "check": check,
        "allows_groups": False,
    }
    return [
        Capability(
            id=set_code,
            summary=f"Put a listed code in a listed slot of a {title} lock.",
            sentence="set a code in slot {code_slot} of {target}",
            arguments=CodeInSlot,
            controls=(Control(argument="usercode", label="code"),),
            secret_fields=("usercode",),
            pinned_fields=("code_slot", "usercode"),
            threats=(
                "Whoever knows a listed code can open the door once it is set, even after the "
                "grant ends, and the slot's earlier code stops working. The holder chooses no "
                "lock, slot or code."
            ),
            steps=steps[:1] if steps else (),
            **shared,
        ),
        Capability(
            id=clear_code,
            summary=f"Empty a listed slot of a {title} lock.",
            sentence="clear a code from slot {code_slot} of {target}",
            arguments=CodeSlot,
            pinned_fields=("code_slot",),
            threats=(
                "The holder can lock out whoever uses the code in a listed slot. A slot that "
                "would clear every code is refused."
            ),
            steps=steps[1:] if steps else (),
            **shared,
        ),
    ]
