"""A granted name means the device that it first meant, until the owner accepts another."""

from collections.abc import Iterable, Mapping

from onceward.authority.targets import Resolved, resolve
from onceward.errors import Refusal
from onceward.model.provider import Provider
from onceward.store.transaction import Transaction


def add(tx: Transaction, providers: Mapping[str, Provider], names: Iterable[str]) -> None:
    for name in names:
        if tx.execute("INSERT OR IGNORE INTO pins (name) VALUES (?)", name):
            _try_to_pin(tx, providers, name)


def settle(tx: Transaction, providers: Mapping[str, Provider]) -> None:
    """Pin the names that resolve for the first time."""
    for (name,) in tx.rows("SELECT name FROM pins WHERE identity IS NULL"):
        _try_to_pin(tx, providers, name)


def drop_unused(tx: Transaction, names: Iterable[str]) -> None:
    for name in names:
        tx.execute(
            "DELETE FROM pins WHERE name = ?1"
            " AND NOT EXISTS (SELECT 1 FROM grants WHERE target = ?1)",
            name,
        )


def repin(tx: Transaction, providers: Mapping[str, Provider], name: str) -> Resolved:
    row = tx.row("SELECT identity FROM pins WHERE name = ?", name)
    if row is None:
        raise Refusal("TARGET_NOT_FOUND", f"No grant names {name}, so it has no pin.")
    resolved = resolve(providers, name)
    _pin(tx, name, resolved, was=row[0])
    return resolved


def check_name(tx: Transaction, written: str, resolved: Resolved) -> None:
    pinned = tx.value("SELECT identity FROM pins WHERE name = ?", written)
    if pinned not in (None, resolved.identity):
        raise Refusal(
            "TARGET_REPLACED",
            f"{written} was granted as {pinned}, but is now {resolved.identity}. "
            f"To accept the replacement, run `onceward targets repin {written}`.",
        )


def check_members(name: str, pinned_members: str, resolved: Resolved) -> None:
    if pinned_members != resolved.member_ids:
        raise Refusal(
            "TARGET_REPLACED",
            f"The members of {name} have changed since it was granted. "
            f"To accept them, run `onceward targets repin {name}`.",
        )


def _try_to_pin(tx: Transaction, providers: Mapping[str, Provider], name: str) -> None:
    try:
        resolved = resolve(providers, name)
    except Refusal:
        return
    _pin(tx, name, resolved, was=None)


def _pin(tx: Transaction, name: str, resolved: Resolved, was: str | None) -> None:
    identity, members = resolved.identity, resolved.member_ids
    tx.execute("UPDATE pins SET identity = ?, members = ? WHERE name = ?", identity, members, name)
    kind = "target.repinned" if was else "target.pinned"
    tx.audit(kind, target=name, identity=identity, members=members.split(), was=was)
