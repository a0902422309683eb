"""The database tables of passes and their codes.

They hold no link and no code, and the audit holds no name.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from onceward import Host, Refusal, Transaction
from onceward_plugins.passes.model import Code, NamedTarget, Pass, caller_of
from onceward_plugins.passes.states import MOVES, OPEN, Event, State

KEEP_FINISHED = 1000

MIGRATIONS = (
    """
    CREATE TABLE passes (
        id TEXT PRIMARY KEY,
        request BLOB UNIQUE,
        name TEXT NOT NULL,
        targets BLOB NOT NULL,
        code_length INTEGER NOT NULL
    ) STRICT;
    CREATE TABLE passes_codes (
        pass_id TEXT NOT NULL,
        lock_name TEXT NOT NULL,
        lock TEXT NOT NULL,
        state TEXT NOT NULL,
        slot INTEGER,
        sets INTEGER NOT NULL DEFAULT 0,
        clears INTEGER NOT NULL DEFAULT 0,
        trouble TEXT NOT NULL DEFAULT '',
        PRIMARY KEY (pass_id, lock)
    ) STRICT;
    CREATE INDEX passes_codes_by_state ON passes_codes (state);
    CREATE UNIQUE INDEX passes_one_holder ON passes_codes (lock, slot)
        WHERE state IN ('setting', 'set', 'missing', 'ending', 'clearing');
    """,
    # Every code stored until now was set by the one capability that there was.
    """
    ALTER TABLE passes_codes ADD COLUMN set_code TEXT NOT NULL DEFAULT '';
    ALTER TABLE passes_codes ADD COLUMN seen TEXT NOT NULL DEFAULT 'unknown';
    ALTER TABLE passes_codes ADD COLUMN unseen_sets INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE passes_codes ADD COLUMN overdue_at_ms INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE passes_codes ADD COLUMN unanswered INTEGER NOT NULL DEFAULT 0;
    UPDATE passes_codes SET set_code = 'zwave_js.set_lock_usercode.v1', unseen_sets = sets * (
        state IN ('setting', 'ending')
    ) WHERE slot IS NOT NULL;
    """,
    """
    ALTER TABLE passes ADD COLUMN note TEXT NOT NULL DEFAULT '';
    ALTER TABLE passes ADD COLUMN salt TEXT NOT NULL DEFAULT '';
    ALTER TABLE passes ADD COLUMN manager TEXT NOT NULL DEFAULT '';
    ALTER TABLE passes ADD COLUMN request_id BLOB;
    CREATE UNIQUE INDEX passes_by_request_id ON passes (request_id);
    ALTER TABLE passes_codes ADD COLUMN salt TEXT NOT NULL DEFAULT '';
    ALTER TABLE passes_codes ADD COLUMN dropped INTEGER NOT NULL DEFAULT 0;
    """,
)

_PLAIN = ("name", "note", "salt", "manager", "code_length")
_CHANGING = [name for name in Code.__struct_fields__ if name not in ("pass_id", "lock")]
_CODES = f"SELECT pass_id, lock_name, lock, {', '.join(_CHANGING)} FROM passes_codes"
_UPDATE = f"UPDATE passes_codes SET {' = ?, '.join(_CHANGING)} = ? WHERE pass_id = ? AND lock = ?"
_IS_OPEN = f"state IN ({', '.join(repr(state.value) for state in sorted(OPEN))})"
_AUDITED = {State.SET, State.MISSING, State.COPIED, State.REMOVED, State.REPLACED, State.DISMISSED}


class Request(NamedTuple):
    """Keyed digests of an order's `request_id`, and of the whole order."""

    id: bytes
    content: bytes


class Passes:
    """Loads and stores passes, joining each row with its grant set."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._grants = host.grants

    def add(self, tx: Transaction, new: Pass, request: Request | None) -> None:
        tx.execute(
            "INSERT INTO passes (id, request_id, request, code_length, manager, name, targets)"
            " VALUES (?, ?, ?, ?, ?, '', x'')",
            new.id,
            *(request or (None, None)),
            new.code_length,
            new.manager,
        )
        self.update(tx, new)

    def update(self, tx: Transaction, each: Pass) -> None:
        """Store all but its grant set and the states of its codes."""
        query = "UPDATE passes SET name = ?, note = ?, salt = ?, targets = ? WHERE id = ?"
        targets = msgspec.json.encode(each.targets)
        tx.execute(query, each.name, each.note, each.salt, targets, each.id)
        for code in each.codes:
            tx.execute(
                "INSERT INTO passes_codes (pass_id, lock_name, lock, state, salt, dropped)"
                " VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (pass_id, lock)"
                " DO UPDATE SET dropped = ?6, salt = iif(state = ?4, ?5, salt)",
                each.id,
                code.lock.name,
                code.lock.identity,
                State.WAITING,
                each.salt,
                code.dropped,
            )

    def find(self, tx: Transaction, pass_id: str) -> Pass | None:
        return next(iter(self._select(tx, "id = ?", pass_id)), None)

    def get(self, tx: Transaction, pass_id: str) -> Pass:
        if found := self.find(tx, pass_id):
            return found
        raise Refusal("PASS_NOT_FOUND", "There is no such pass.")

    def made_by(self, tx: Transaction, request: Request | None) -> Pass | None:
        """The pass of an earlier order like this. Refuses if its id came with other content."""
        if request is None:
            return None
        found = self._select(tx, "request = ?", request.content)
        if not found and tx.value("SELECT 1 FROM passes WHERE request_id = ?", request.id):
            raise Refusal(
                "PASS_CONFLICT",
                "This request has already made a pass, with other content. Change that pass, or "
                "start a new one: open the form again, or send another `request_id`.",
            )
        return next(iter(found), None)

    def all(self, tx: Transaction) -> list[Pass]:
        """The newest first."""
        return self._select(tx, "true")

    def with_open_codes(self, tx: Transaction) -> list[Pass]:
        return self._select(tx, f"id IN (SELECT pass_id FROM passes_codes WHERE {_IS_OPEN})")

    def erase(self, tx: Transaction, pass_id: str, by: str) -> None:
        self._grants.erase(tx, caller_of(pass_id), by=by)
        tx.execute("DELETE FROM passes_codes WHERE pass_id = ?", pass_id)
        tx.execute("DELETE FROM passes WHERE id = ?", pass_id)

    def _select(self, tx: Transaction, condition: str, *values: Any) -> list[Pass]:
        query = f"SELECT id, targets, {', '.join(_PLAIN)} FROM passes WHERE {condition}"
        return [self._load(tx, *row) for row in tx.rows(f"{query} ORDER BY rowid DESC", *values)]

    def _load(self, tx: Transaction, pass_id: str, targets: bytes, *plain: Any) -> Pass:
        codes = tx.rows(f"{_CODES} WHERE pass_id = ? ORDER BY rowid", pass_id)
        each = Pass(
            id=pass_id,
            targets=msgspec.json.decode(targets, type=tuple[NamedTarget, ...]),
            codes=tuple(_code(*row) for row in codes),
            zone=self._host.time_zone,
            **dict(zip(_PLAIN, plain, strict=True)),
        )
        if (held := self._grants.get(tx, each.caller)) is None:
            return each  # A pass that has lost its grant set ended long ago.
        return replace(
            each,
            targets=tuple(
                NamedTarget(named.name, held.devices.get(named.name, named.identity))
                for named in each.targets
            ),
            grants=tuple(
                replace(grant, targets=(name,))
                for grant in held.grants
                if grant.who == each.caller
                for name in grant.targets
            ),
            starts_at_ms=held.starts_at_ms or 0,
            ends_at_ms=held.ends_at_ms or 0,
            hours=held.hours,
            revoked_at_ms=held.revoked_at_ms,
            suspended=held.suspended,
        )


def is_finished(each: Pass, now_ms: int) -> bool:
    """Whether it is over and nothing of it can be left in a lock."""
    return each.is_over(now_ms) and not any(code.state in OPEN for code in each.codes)


def names(tx: Transaction) -> dict[str, str]:
    """By id."""
    return dict(tx.rows("SELECT id, name FROM passes"))


def open_codes(tx: Transaction) -> list[Code]:
    """The codes that still need watching: each is due in a lock, or may be in one."""
    return [_code(*row) for row in tx.rows(f"{_CODES} WHERE {_IS_OPEN}")]


def holders(tx: Transaction, lock: str) -> dict[int, Code]:
    """The codes that hold this lock's slots."""
    codes = open_codes(tx)
    return {each.held_slot: each for each in codes if each.held_slot and each.lock.identity == lock}


def current(tx: Transaction, code: Code) -> Code:
    """This code as it is stored now. One whose pass was erased reads as dismissed."""
    row = tx.row(f"{_CODES} WHERE pass_id = ? AND lock = ?", code.pass_id, code.lock.identity)
    return _code(*row) if row else replace(code, state=State.DISMISSED)


def amend(tx: Transaction, code: Code, **changes: Any) -> Code:
    """Change the stored code. If nothing differs, nothing is written."""
    return revise(tx, code, lambda before: replace(before, **changes))


def revise(tx: Transaction, code: Code, change: Callable[[Code], Code]) -> Code:
    """Like `amend`, for a change that depends on the code as it is stored now."""
    before = current(tx, code)
    after = change(before)
    if after != before:
        values = [getattr(after, name) for name in _CHANGING]
        tx.execute(_UPDATE, *values, code.pass_id, code.lock.identity)
    return after


def move(tx: Transaction, code: Code, event: Event, by: str | None = None, **changes: Any) -> Code:
    """Apply an event to the code as it is stored now. One that its state lacks does nothing."""
    before = current(tx, code)
    state = MOVES[before.state].get(event)
    if state is None:
        return before
    if state != before.state:
        changes.setdefault("trouble", "")
    after = amend(tx, code, state=state, **changes)
    if event == "retry" or (state != before.state and state in _AUDITED and event != "gone"):
        tx.audit(
            "code.retried" if event == "retry" else f"code.{state}",
            who=caller_of(code.pass_id),
            target=code.lock.name,
            slot=after.slot,
            by=by,
        )
    return after


def renew(tx: Transaction, each: Pass, codes: Iterable[Code]) -> None:
    """Have those of these codes that are out of their lock wait for the pass to want them again."""
    for code in codes:
        if not each.is_done_with(current(tx, code), tx.now_ms):
            move(tx, code, "renew", salt=each.salt)


def _code(pass_id: str, lock_name: str, lock: str, state: str, *rest: Any) -> Code:
    code = Code(pass_id, NamedTarget(lock_name, lock), State(state), *rest)
    return replace(code, unanswered=bool(code.unanswered), dropped=bool(code.dropped))
