"""The console's pages that add, change and remove a calendar.

Nothing is saved until its stays have been shown. An address is taken, and never shown again.
Nothing is saved over a change that was made since the form was opened.
"""

from datetime import timedelta
from pathlib import Path
from secrets import token_hex
from typing import Annotated, Any

import anyio
import msgspec
from msgspec import Meta, Struct

from onceward import Input, Located, Refusal, SecretFile
from onceward_plugins.bookings import findings, saving
from onceward_plugins.bookings.devices import capabilities_for, grants_of, numbers_of
from onceward_plugins.bookings.entries import WHY_SKIPPED, entries_of
from onceward_plugins.bookings.events import Reading, Unreadable
from onceward_plugins.bookings.fetching import checked_address
from onceward_plugins.bookings.following import CalendarFollower
from onceward_plugins.bookings.issuing import SUSPENDED
from onceward_plugins.bookings.settings import MESSAGE, Calendar, CalendarName, Rules, TargetName
from onceward_plugins.bookings.sources import Source
from onceward_plugins.http import Call, Page, Redirect, Web

_MAX_DRAFTS = 8
_Text = Annotated[str, Meta(max_length=2000)]


class Named(Struct, frozen=True):
    """Names the calendar to change. Without a name, the form is for a new one."""

    name: CalendarName | None = None


class Form(Struct, frozen=True):
    """All that the console may set. Each range comes as `min TARGET ARGUMENT` and `max ...`."""

    name: _Text
    is_new: bool = True
    seen: _Text | None = None
    """The version of the calendar that the form came with."""
    address: _Text | None = None
    entity: TargetName | None = None
    check_in: _Text = "15:00"
    check_out: _Text = "11:00"
    targets: list[TargetName] = []
    locks: list[TargetName] = []
    message: _Text = MESSAGE


class Device(Struct, frozen=True):
    """A target that the form offers, with the numbers of it that can be kept within a range."""

    target: str
    title: str
    caution: str = ""
    numbers: list[Input] = []


class Draft(Struct, frozen=True):
    """A calendar that has been read, and is not saved yet."""

    name: str
    seen: str
    table: dict[str, Any]
    address: str | None
    calendar: Calendar
    reading: Reading


class CalendarPages:
    """The handlers under `/bookings/calendar`."""

    def __init__(self, follower: CalendarFollower) -> None:
        self._follower = follower
        self._host = follower.host
        self._drafts: dict[str, Draft] = {}

    def register(self, web: Web) -> None:
        """Add the pages."""
        web.add_page("GET", "/bookings/calendar", self._form, roles=("admin",))
        web.add_page("POST", "/bookings/calendar", self._read, roles=("admin",))
        web.add_page("POST", "/bookings/calendar/remove", self._remove, roles=("admin",))
        web.add_page("GET", "/bookings/previews/{draft_id}", self._preview, roles=("admin",))
        web.add_page("POST", "/bookings/previews/{draft_id}", self._save, roles=("admin",))

    async def _form(self, query: Named) -> Page:
        old = self._existing(query.name) if query.name else None
        everything = [
            Located(provider, target)
            for provider in self._host.providers.values()
            for target in provider.targets.values()
        ]
        devices = {each.target: each for each in filter(None, map(self._device, everything))}
        # What the file has must not be lost for being away, or for not being offered here.
        devices = {each: Device(each, each) for each in (old.targets if old else ())} | devices
        locks = {
            each: each for each in (old.locks if old else ())
        } | await self._follower.passes.locks()
        calendars = (each for each in everything if each.target.traits.kind == "calendar")
        entities = {old.entity: old.entity} if old and old.entity else {}
        return Page(
            "bookings/calendar.html",
            name=query.name,
            old=old,
            seen=self._version(query.name or ""),
            hours=[_clock(each) for each in (old or Rules()).hours],
            message=old.message if old else MESSAGE,
            entities=entities | {each.name: each.target.title for each in calendars},
            devices=sorted(devices.values(), key=lambda each: each.title.casefold()),
            locks=locks,
        )

    async def _read(self, call: Call, form: Form) -> Redirect:
        name = self._checked_name(form)
        old = None if form.is_new else self._existing(name)
        seen = form.seen or self._version(name)
        self._check_unchanged(name, seen)
        table = {
            "check_in": form.check_in,
            "check_out": form.check_out,
            "targets": form.targets or None,
            "ranges": _ranges(call, form.targets, old) or None,
            "locks": form.locks or None,
            "message": None if (text := form.message.replace("\r\n", "\n")) == MESSAGE else text,
        }
        if form.entity and form.address:
            raise _invalid("Give an address or choose a calendar of Home Assistant, not both.")
        if form.entity:
            table |= {"entity": form.entity, "url_file": None}
        calendar = _as_settings(old, table, form.address)
        try:
            reading = await Source(self._host).read(calendar)
        except Unreadable as error:
            raise _invalid(f"The calendar cannot be read. {error}") from None
        draft_id = token_hex(16)
        self._drafts[draft_id] = Draft(name, seen, table, form.address, calendar, reading)
        self._drafts = dict(list(self._drafts.items())[-_MAX_DRAFTS:])
        return Redirect(f"/bookings/previews/{draft_id}")

    async def _preview(self, draft_id: str) -> Page:
        draft, now_ms = self._draft(draft_id), self._host.clock.now_ms()
        entries = await anyio.to_thread.run_sync(
            entries_of, draft.reading.events, draft.calendar, self._host.time_zone
        )
        return Page(
            "bookings/preview.html",
            draft_id=draft_id,
            name=draft.name,
            entries=[each for each in entries if each.ends_at_ms > now_ms],
            problems=draft.reading.problems,
            left_out=findings.where_known(self._host, grants_of(self._host, draft.calendar)[1]),
            is_change=bool(draft.seen),
            suspended=await self._host.read(lambda tx: tx.recall(SUSPENDED, bool)),
            why_skipped=WHY_SKIPPED,
            zone=str(self._host.time_zone),
        )

    async def _save(self, call: Call, draft_id: str) -> Redirect:
        draft = self._draft(draft_id)
        self._check_unchanged(draft.name, draft.seen)
        await saving.save(self._host, draft.name, draft.table, draft.address, call.caller)
        self._drafts.pop(draft_id, None)
        return Redirect("/bookings", f"The calendar {draft.name} is saved.")

    async def _remove(self, call: Call, form: Named) -> Redirect:
        self._existing(name := form.name or "")
        await saving.remove(self._host, name, call.caller)
        return Redirect("/bookings", f"The calendar {name} is removed. Its passes still stand.")

    def _device(self, found: Located) -> Device | None:
        capabilities = capabilities_for(self._host, found.name)
        if not any(each.takes_jobs for each in capabilities):
            return None
        numbers = [one for each in capabilities for one in numbers_of(each).values()]
        return Device(found.name, found.target.title, found.target.caution or "", numbers)

    def _checked_name(self, form: Form) -> str:
        try:
            name: str = msgspec.convert("-".join(form.name.split()), CalendarName)
        except msgspec.ValidationError:
            raise _invalid("A name is up to 40 letters from a to z, digits, - and _.") from None
        if form.is_new and name.lower() in map(str.lower, self._follower.calendars()):
            raise _invalid(f"There is a calendar named {name} already.")
        return name

    def _version(self, name: str) -> str:
        """Empty if there is no such calendar."""
        found = self._follower.calendars().get(name)
        return self._host.digest(["form", repr(found)])[:8].hex() if found else ""

    def _check_unchanged(self, name: str, seen: str) -> None:
        if self._version(name) != seen:
            detail = f"The calendar {name} has changed since its form was opened. Open it again."
            raise Refusal("BOOKING_CONFLICT", detail)

    def _existing(self, name: str) -> Calendar:
        if found := self._follower.calendars().get(name):
            return found
        raise Refusal("CALENDAR_NOT_FOUND", "There is no such calendar.")

    def _draft(self, draft_id: str) -> Draft:
        if found := self._drafts.get(draft_id):
            return found
        raise Refusal("CALENDAR_NOT_FOUND", "This preview has been saved, or has lapsed.")


def _as_settings(old: Calendar | None, table: dict[str, Any], address: str | None) -> Calendar:
    """The calendar as it would be once saved."""
    values = (msgspec.structs.asdict(old) if old else {}) | table
    try:
        if address:
            checked_address(address)
            values |= {"url_file": SecretFile(Path(), address), "entity": None}
        if not (values.get("url_file") or values.get("entity")):
            raise ValueError("paste the calendar's address")
        given = {key: value for key, value in values.items() if value is not None}
        return msgspec.convert(given, Calendar)
    except (ValueError, msgspec.ValidationError) as error:
        cause = str(error).partition(" - at `")[0]
        raise _invalid(f"{cause[:1].upper()}{cause[1:]}.") from None


def _ranges(call: Call, targets: list[str], old: Calendar | None) -> dict[str, Any]:
    """A range that the form did not show stays as it was."""
    kept = msgspec.to_builtins(old.ranges) if old else {}
    found: dict[str, Any] = {target: kept.get(target, {}) for target in targets}
    for key, typed in call.form.multi_items():
        end, *named = key.split(" ")
        if end in ("min", "max") and len(named) == 2 and named[0] in found:
            found[named[0]].setdefault(named[1], {})[end] = _number(str(typed))
    return _without_blanks(found)


def _without_blanks(table: dict[str, Any]) -> dict[str, Any]:
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in table.items()}
    return {key: value for key, value in inner.items() if value not in (None, {})}


def _number(typed: str) -> int | float | None:
    try:
        number: int | float | None = msgspec.json.decode(
            typed.strip() or "null", type=int | float | None
        )
    except msgspec.DecodeError:
        raise _invalid("A lowest or highest value must be a number, such as 17 or 21.5.") from None
    return number


def _clock(since_midnight: timedelta) -> str:
    hours, minutes = divmod(since_midnight // timedelta(minutes=1), 60)
    return f"{hours:02}:{minutes:02}"


def _invalid(detail: str) -> Refusal:
    return Refusal("INVALID_CALENDAR", detail)
