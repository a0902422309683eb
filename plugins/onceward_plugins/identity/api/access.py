"""The routes that give and take rights, and that ask whether a person may operate a device.

The answer is no, unless a right says yes and the check has been logged.
"""

from typing import Literal

from msgspec import Struct

from onceward import GrantSet, Refusal, StorageError, Transaction
from onceward_plugins.http import Call, HttpError
from onceward_plugins.identity import access_log, people
from onceward_plugins.identity.api.routes import (
    ADMIN,
    PANEL,
    Done,
    Failure,
    Id,
    Input,
    Limit,
    Note,
    Routes,
    Short,
    explained,
)
from onceward_plugins.identity.people import Person
from onceward_plugins.identity.rights import Right, Verdict
from onceward_plugins.identity.settings import DEFAULT_PERMISSION

_LOGGED_LENGTH = 255
State = Literal["active", "not_started", "expired", "suspended"]


class Question(Input, frozen=True, kw_only=True):
    """All text, so that whatever a template made of it is still denied and logged."""

    person_id: str = ""
    entity_id: str = ""
    permission: str = DEFAULT_PERMISSION
    via: str = ""


class Answer(Struct, frozen=True, kw_only=True):
    """Whether the person may. Nothing has been operated."""

    allowed: bool
    reason: str
    message: str
    person_id: int | None
    name: str | None
    speak_name: str | None
    entity_id: str
    permission: str
    grant_id: int | None
    expires_at: str | None


class NotAsked(Failure, frozen=True, kw_only=True):
    """A client that reads only `allowed` gets its no."""

    allowed: bool = False


class NewGrant(Input, frozen=True, kw_only=True):
    """A right to give to a person."""

    entity_id: Short
    permission: Short | None = None
    starts_at: Short | int | float | None = None
    expires_at: Short | int | float | None = None
    note: Note | None = None
    ask: bool = False
    replace: bool = True
    """False refuses a right that the person has already, and says its terms."""
    allow_ended: bool = True
    """False refuses an `expires_at` that has passed."""


class DeviceGrant(Struct, frozen=True, kw_only=True):
    """A person's right, as the API shows it."""

    id: int
    entity_id: str
    title: str | None
    permission: str
    starts_at: str | None
    expires_at: str | None
    note: str | None
    created_at: str
    state: State
    ask: bool
    capabilities: tuple[str, ...]
    """The jobs that it allows under the person's own credential."""
    warning: str | None
    obstacle: str | None
    """Why a check is denied even while `state` is `active`."""


class Page(Input, frozen=True, kw_only=True):
    """How many entries of the access log to return."""

    limit: Limit = 200


class Event(Struct, frozen=True, kw_only=True):
    """One entry of the access log, with the person's present name."""

    id: int
    created_at: str
    person_id: int | None
    name: str | None
    speak_name: str | None
    entity_id: str
    permission: str
    allowed: bool
    reason: str
    via: str | None
    asked_by: str


class Events(Struct, frozen=True):
    events: list[Event]


class Access(Routes):
    def register(self) -> None:
        self.add("GET", "/device-access", self.check, PANEL, error=_not_asked)
        self.add("GET", "/device-access/events", self.events, ADMIN)
        self.add("POST", "/people/{person_id}/device-grants", self.grant, ADMIN)
        self.add("DELETE", "/people/{person_id}/device-grants/{grant_id}", self.revoke, ADMIN)

    async def check(self, call: Call, query: Question) -> Answer:
        """Say whether a person may operate a device. Nothing is operated."""
        digits = query.person_id.strip()
        person_id = int(digits) if digits.isdecimal() and len(digits) < 16 else None

        def check(tx: Transaction) -> Answer:
            person = people.load(tx).get(person_id or 0)
            verdict = self.home.rights.check(tx, person, query.entity_id, query.permission)
            answer = self._answer(query, person_id, person, verdict)
            entry = access_log.Check(
                at_ms=tx.now_ms,
                person_id=person.id if person else None,
                entity_id=answer.entity_id,
                permission=answer.permission,
                allowed=answer.allowed,
                reason=answer.reason,
                via=query.via[:_LOGGED_LENGTH] or None,
                asked_by=call.caller,
            )
            access_log.append(tx, entry, self.home.settings.keep_access_events)
            return answer

        try:
            return await self.host.write(check)
        except StorageError as error:
            return self._answer(query, person_id, None, Verdict("not_logged", error.detail))

    async def events(self, query: Page) -> Events:
        """The newest access checks, allowed and denied."""
        checks = await self.host.read(lambda tx: access_log.newest(tx, query.limit))
        return Events([self._event(id, check) for id, check in checks.items()])

    async def grant(self, call: Call, person_id: Id, body: NewGrant) -> DeviceGrant:
        """Give a person a right, or change its terms."""
        terms = GrantSet(
            id="",
            grants=(),
            starts_at_ms=self.time_ms("starts_at", body.starts_at),
            ends_at_ms=self.time_ms("expires_at", body.expires_at),
            note=(body.note or "").strip(),
        )

        def grant(tx: Transaction, person: Person) -> Right:
            rights, ends_at_ms = self.home.rights, terms.ends_at_ms
            if not body.allow_ended and ends_at_ms is not None and ends_at_ms <= tx.now_ms:
                raise Refusal("INVALID_TIME", "That end has passed already. Choose a later one.")
            held = rights.held(tx, person, body.entity_id, body.permission)
            if held and not body.replace:
                old, new = self._terms(held[0].stored, held[0].ask), self._terms(terms, body.ask)
                detail = f"{person.name} has this right already, {old}. It would now be {new}."
                raise Refusal("GRANT_CONFLICT", detail)
            return rights.grant(
                tx, person, body.entity_id, body.permission, terms, call.caller, ask=body.ask
            )

        return describe(self, await self.home.change_person(person_id, grant))

    async def revoke(self, call: Call, person_id: Id, grant_id: Id) -> Done:
        """Take a right away."""
        await self.home.change_person(
            person_id, lambda tx, person: self.home.rights.revoke(tx, person, grant_id, call.caller)
        )
        return Done()

    def _terms(self, terms: GrantSet, ask: bool) -> str:
        start, end = (
            (self.maybe_time(at_ms) or "")[:16].replace("T", " ")
            for at_ms in (terms.starts_at_ms, terms.ends_at_ms)
        )
        parts = (start and f"from {start}", f"until {end}" if end else "with no end")
        return " ".join(filter(None, parts)) + (", asking you first" if ask else "")

    def _answer(
        self, query: Question, person_id: int | None, person: Person | None, verdict: Verdict
    ) -> Answer:
        right = verdict.right
        return Answer(
            allowed=right is not None,
            reason=verdict.reason,
            message=verdict.message,
            person_id=person_id,
            name=person.name if person else None,
            speak_name=person.name if person else None,
            entity_id=query.entity_id[:_LOGGED_LENGTH],
            permission=query.permission[:_LOGGED_LENGTH],
            grant_id=right.id if right else None,
            expires_at=self.maybe_time(right.stored.ends_at_ms) if right else None,
        )

    def _event(self, id: int, check: access_log.Check) -> Event:
        person = self.home.roster.get(check.person_id or 0)
        return Event(
            id=id,
            created_at=self.time(check.at_ms),
            person_id=check.person_id,
            name=person.name if person else None,
            speak_name=person.name if person else None,
            entity_id=check.entity_id,
            permission=check.permission,
            allowed=bool(check.allowed),
            reason=check.reason,
            via=check.via,
            asked_by=check.asked_by,
        )


def _not_asked(error: HttpError) -> NotAsked:
    return NotAsked(**explained(error))


def describe(routes: Routes, right: Right) -> DeviceGrant:
    stored, now_ms = right.stored, routes.host.clock.now_ms()
    device = routes.home.rights.device(right)
    state: State = "active"
    if stored.suspended:
        state = "suspended"
    elif stored.ends_at_ms is not None and now_ms >= stored.ends_at_ms:
        state = "expired"
    elif stored.starts_at_ms is not None and now_ms < stored.starts_at_ms:
        state = "not_started"
    return DeviceGrant(
        id=right.id,
        entity_id=routes.home.rights.entity_id(right),
        title=device.target.title if device else None,
        permission=right.permission,
        starts_at=routes.maybe_time(stored.starts_at_ms),
        expires_at=routes.maybe_time(stored.ends_at_ms),
        note=stored.note or None,
        created_at=routes.time(stored.created_at_ms),
        state=state,
        ask=right.ask,
        capabilities=tuple(grant.capability for grant in stored.grants[1:]),
        warning=routes.home.rights.warning(right),
        obstacle=routes.home.rights.obstacle(right),
    )
