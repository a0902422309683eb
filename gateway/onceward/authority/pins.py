"""Pins. A grant's pin is the device that its target's name meant when the grant was made.

Each grant has its own, and keeps it through renames and edits until the owner accepts another.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from onceward.authority.targets import Resolved, resolve
from onceward.errors import Refusal
from onceward.model.provider import Provider
from onceward.store.transaction import Transaction


class Pin(NamedTuple):
    identity: str | None = None
    """`adapter/#id`. None until the name first resolves."""
    members: str = ""


Pins = dict[tuple[str, str], Pin]
"""By caller and target name. A caller who is new to a set gets what the name means then."""


def of(tx: Transaction, set_ids: Iterable[str]) -> Pins:
    """What these sets hold. Where they differ, the first one counts."""
    query = "SELECT who, target, identity, members FROM grants WHERE set_id = ? AND identity > ''"
    found: Pins = {}
    for set_id in set_ids:
        for who, name, identity, members in tx.rows(query, set_id):
            found.setdefault((who, name), Pin(identity, members))
    return found


def take(tx: Transaction, providers: Mapping[str, Provider], name: str, **why: str) -> Pin:
    """What the name means now, audited if it means anything."""
    try:
        resolved = resolve(providers, name)
    except Refusal:
        return Pin()
    return _audited(tx, "target.pinned", name, resolved, was=None, **why)


def settle(tx: Transaction, providers: Mapping[str, Provider]) -> None:
    """Pin the grants whose names resolve for the first time."""
    for (name,) in tx.rows("SELECT DISTINCT target FROM grants WHERE identity IS NULL"):
        if (pin := take(tx, providers, name)).identity:
            tx.execute(
                "UPDATE grants SET identity = ?, members = ? WHERE target = ? AND identity IS NULL",
                *pin,
                name,
            )


def repin(tx: Transaction, providers: Mapping[str, Provider], name: str, by: str) -> Resolved:
    """Move every grant that names a target to what has that name now."""
    held = tx.rows("SELECT DISTINCT identity FROM grants WHERE target = ?", name)
    if not held:
        raise Refusal("TARGET_NOT_FOUND", f"No grant names {name}, so it has no pin.")
    resolved = resolve(providers, name)
    for was in sorted({was for (was,) in held if was} - {resolved.identity}) or [resolved.identity]:
        pin = _audited(tx, "target.repinned", name, resolved, was=was, by=by)
    tx.execute("UPDATE grants SET identity = ?, members = ? WHERE target = ?", *pin, name)
    return resolved


def replaced(name: str, pinned: str, resolved: Resolved) -> Refusal:
    return Refusal(
        "TARGET_REPLACED",
        f"{name} was granted as {pinned}, but is now {resolved.identity}. "
        f"Accept the replacement {_where(name)}.",
    )


def check_members(name: str, pinned_members: str, resolved: Resolved) -> None:
    if pinned_members != resolved.member_ids:
        raise Refusal(
            "TARGET_REPLACED",
            f"The members of {name} have changed since it was granted. Accept them {_where(name)}.",
        )


def _where(name: str) -> str:
    return f"on the console's overview, or with `onceward targets repin {name}`"


def _audited(tx: Transaction, kind: str, name: str, resolved: Resolved, **more: str | None) -> Pin:
    identity, members = resolved.identity, resolved.member_ids
    tx.audit(kind, target=name, identity=identity, members=members.split(), **more)
    return Pin(identity, members)
