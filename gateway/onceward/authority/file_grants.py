"""Brings the stored grants in step with those in the configuration file.

A grant keeps its count and its devices through edits, moves, and its plugin's failure to load.
"""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from onceward.authority import pins, succession, tables
from onceward.authority.succession import FILE_GRANTS, Earlier, Successor
from onceward.authority.tables import GrantTables
from onceward.errors import Refusal
from onceward.model.grant import GrantSet
from onceward.store.transaction import Transaction

_ROWS = """
    SELECT id, coalesce(body, former), body IS NOT NULL, used, dormant FROM grant_sets
    WHERE id >= ?1 AND id < ?1 || char(127)
"""


def declare(tx: Transaction, store: GrantTables, sets: Sequence[GrantSet]) -> None:
    """Make these the file's sets. One whose capability is not loaded lies dormant, untouched."""
    loaded, unloaded = _by_capability(store, sets)
    rows = tx.rows(_ROWS, FILE_GRANTS)
    taken = {row[0] for row in rows} | {each.id for each in sets if succession.is_named(each)}
    wanted, earlier = _changed(loaded, rows)
    dormant = _dormant(earlier, unloaded)
    for set_id in dormant ^ {row[0] for row in rows if row[4]}:
        tx.execute("UPDATE grant_sets SET dormant = ? WHERE id = ?", set_id in dormant, set_id)

    earlier = [each for each in earlier if each.id not in dormant]
    found = succession.successors(wanted, earlier, taken)
    held = [pins.of(tx, (was.id for was in each.carries_on)) for each in found]
    for each in found:
        _keep_old_terms(tx, each, taken)
    unclaimed = {was.id: msgspec.json.encode(was.wording) for was in earlier if was.in_file}
    for each, inherited in zip(found, held, strict=True):
        grant_set = each.grant_set
        if unclaimed.pop(grant_set.id, None) != msgspec.json.encode(grant_set):
            store.store(tx, grant_set, tables.CONFIGURATION, declared=True, inherited=inherited)
        for was in each.carries_on:
            _carry_count(tx, was, grant_set.id)
    for set_id in unclaimed:
        tables.withdraw(tx, set_id)


def _by_capability(
    store: GrantTables, sets: Sequence[GrantSet]
) -> tuple[list[GrantSet], list[GrantSet]]:
    """Those that a loaded capability takes, concealed, and those that wait for their plugin."""
    loaded, unloaded = [], []
    for each in sets:
        if each.grants[0].capability in store.capabilities:
            with suppress(Refusal):  # It passed the load, so it is for a stranger that failed.
                loaded.append(store.concealed(each))
                continue
        unloaded.append(each)
    return loaded, unloaded


def _changed(
    wanted: Sequence[GrantSet], rows: Sequence[tuple[str, bytes | None, int, int, int]]
) -> tuple[list[GrantSet], list[Earlier]]:
    """Leave out what plainly stands as it did, so that a long file costs little at each start."""
    by_id: dict[str, list[GrantSet]] = defaultdict(list)
    for each in wanted:
        by_id[each.id].append(each)
    has_twin = {set_id.partition(".")[0] for set_id, *_ in rows if "." in set_id}
    earlier = []
    for set_id, body, in_file, used, _ in rows:
        bodies = [msgspec.json.encode(each) for each in by_id.get(set_id, ())]
        if in_file and bodies == [body] and set_id not in has_twin:
            del by_id[set_id]
        else:
            wording = msgspec.json.decode(body, type=GrantSet) if body else None
            earlier.append(Earlier(set_id, wording, bool(in_file), used))
    return [each for same in by_id.values() for each in same], earlier


def _dormant(earlier: Sequence[Earlier], unloaded: Sequence[GrantSet]) -> set[str]:
    """The stored sets that the unloaded ones may be. Their values cannot be compared for now."""
    ids = {each.id for each in unloaded}
    reach = {key for each in unloaded for key in succession.reach(each)}
    return {
        was.id
        for was in earlier
        if was.in_file
        and was.wording
        and (was.id in ids or not reach.isdisjoint(succession.reach(was.wording)))
    }


def _keep_old_terms(tx: Transaction, successor: Successor, taken: set[str]) -> None:
    """An edit may really be one grant put in another's place, so the old terms keep their count."""
    new = successor.grant_set
    for was in successor.carries_on:
        old = was.wording
        if was.id == new.id and was.used and old and not succession.same_terms(old, new):
            old = replace(old, id=succession.free_id(old.grants[0], taken))
            tx.execute(
                "INSERT INTO grant_sets (id, former, declared, created_at_ms) VALUES (?, ?, 1, ?)",
                old.id,
                msgspec.json.encode(old),
                tx.now_ms,
            )
            _carry_count(tx, was, old.id)


def _carry_count(tx: Transaction, was: Earlier, set_id: str) -> None:
    if was.id != set_id:
        tx.execute("UPDATE grant_sets SET used = max(used, ?) WHERE id = ?", was.used, set_id)
        tx.execute(
            """
            INSERT INTO grant_uses SELECT ?2, at_ms FROM grant_uses
            WHERE set_id = ?1 AND at_ms NOT IN (SELECT at_ms FROM grant_uses WHERE set_id = ?2)
            """,
            was.id,
            set_id,
        )
