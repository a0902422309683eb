"""The timeline as a page, as JSON and as CSV. All three take the same filters."""

import io
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Annotated
from urllib.parse import urlencode

from msgspec import Meta, Struct
from msgspec.structs import asdict

from onceward import Host, Refusal, parse_date, parse_time_ms, write_csv
from onceward_plugins.http import Page, Reply, Web
from onceward_plugins.timeline.moments import END_OF_TIME_MS, Moment, Scope
from onceward_plugins.timeline.names import Names
from onceward_plugins.timeline.reading import Cursor, Reading
from onceward_plugins.wording import Words

_ENDS = {"since": "start", "until": "end"}
_CSV_BATCH = 1000
_CSV_COLUMNS = (
    "time",
    "kind",
    "text",
    "detail",
    "target",
    "who",
    "who_name",
    "stage",
    "failure_code",
    "gap_end",
    "reference",
)


class Filter(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What to show. Every field is optional."""

    target: Annotated[str, Meta(max_length=320)] | None = None
    who: Annotated[str, Meta(max_length=440)] | None = None
    since: Annotated[str, Meta(max_length=100)] | None = None
    until: Annotated[str, Meta(max_length=100)] | None = None
    """A bare date includes that whole day."""


class PagedFilter(Filter, frozen=True, kw_only=True):
    """A filter, and which page of its lines."""

    limit: Annotated[int, Meta(ge=1, le=1000)] = 100
    cursor: Annotated[str, Meta(pattern=r"^[0-9]{1,15}-[0-9]{1,5}$")] | None = None


class Timeline(Struct, frozen=True):
    """One page of lines, newest first."""

    moments: list[Moment]
    cursor: str | None
    """Pass it back for the older ones. None at the end."""


class Routes:
    """The handlers of the timeline's page, API and download."""

    def __init__(self, host: Host, names: Names) -> None:
        self._host = host
        self._names = names

    def register(self, web: Web) -> None:
        """Add the routes, and the link in the menu."""
        web.add_route("GET", "/v1/timeline", self.read_timeline, roles=("admin", "viewer"))
        web.add_route(
            "GET", "/v1/timeline.csv", self.export, roles=("admin", "viewer"), media_type="text/csv"
        )
        web.add_page("GET", "/timeline", self.page, roles=("admin", "viewer"))
        web.add_navigation("Timeline", "/timeline", order=30)

    async def read_timeline(self, query: PagedFilter) -> Timeline:
        """Read the timeline, newest first."""
        return await self._read(query, await Words.now(self._host))

    async def export(self, query: Filter) -> Reply[bytes]:
        """Download the whole of the filtered timeline. No cell can become a formula."""
        reading = self._reading(query, await Words.now(self._host))

        async def chunks() -> AsyncIterator[bytes]:
            # Without the mark, Excel takes UTF-8 for the system's own encoding.
            yield _csv([_CSV_COLUMNS]).encode("utf-8-sig")
            moments, cursor = await reading.page(_CSV_BATCH, None)
            yield _csv(map(self._row, moments)).encode()
            while cursor:
                moments, cursor = await reading.page(_CSV_BATCH, cursor)
                yield _csv(map(self._row, moments)).encode()

        return Reply(chunks(), media_type="text/csv; charset=utf-8", filename="timeline.csv")

    async def page(self, query: PagedFilter) -> Reply[Page]:
        """The page, with its lines grouped by day."""
        words = await Words.now(self._host)
        try:
            found, problem = await self._read(query, words), ""
        except Refusal as refusal:
            found, problem = Timeline([], None), refusal.detail
        filters = {key: value for key in Filter.__struct_fields__ if (value := getattr(query, key))}
        moments = [(self._local(each.at_ms), each) for each in found.moments]
        page = Page(
            "timeline/timeline.html",
            days=[
                (f"{day:%A} {day.day} {day:%B %Y}", list(group))
                for day, group in groupby(moments, lambda pair: pair[0].date())
            ],
            query=query,
            problem=problem,
            since=self._field("since", query.since),
            until=self._field("until", query.until),
            filters=urlencode(filters),
            older=found.cursor and urlencode({**filters, "cursor": found.cursor}),
            zone=str(self._host.time_zone),
            **await self._choices(query, words),
        )
        return Reply(page, status=400 if problem else 200)

    async def _choices(self, query: Filter, words: Words) -> dict[str, list[tuple[str, str]]]:
        """What the filters offer: everyone with a name, every lock, and what was used lately."""
        recent = await self._host.history.receipts(limit=1000)
        callers = {*words.names, *(each.on_behalf_of or each.caller for each in recent), query.who}
        targets = {each.target for each in recent if self._host.find_target(each.target)}
        targets.add(query.target or "")
        for provider in self._host.providers.values():
            locks = (each for each in provider.targets.values() if each.traits.kind == "lock")
            targets.update(f"{provider.name}/{lock.name}" for lock in locks)
        return {
            "people": _labelled((who, words.name(who)) for who in callers if who),
            "targets": _labelled((target, words.target(target)) for target in targets if target),
        }

    async def _read(self, query: PagedFilter, words: Words) -> Timeline:
        cursor = Cursor(*map(int, query.cursor.split("-"))) if query.cursor else None
        moments, following = await self._reading(query, words).page(query.limit, cursor)
        return Timeline(moments, str(following) if following else None)

    def _reading(self, query: Filter, words: Words) -> Reading:
        scope = Scope(
            aliases=tuple(self._names.aliases(query.target)) if query.target else (),
            who=query.who,
            since_ms=self._time_ms("since", query.since) if query.since else 0,
            until_ms=self._time_ms("until", query.until) if query.until else END_OF_TIME_MS,
        )
        # A day ends just before the next begins, so a start at that midnight is after it.
        if scope.since_ms > scope.until_ms - bool(query.until and _day(query.until)):
            raise Refusal(
                "INVALID_REQUEST", "The start is after the end. Swap them, or change one."
            )
        return Reading(self._host, words, self._names, scope)

    def _field(self, which: str, written: str | None) -> tuple[str, str]:
        """An input's type and value. What a picker could not send back stays as it was typed."""
        with suppress(Refusal):
            at_ms = self._time_ms(which, written) if written else None
            shown = "" if at_ms is None else f"{self._local(at_ms):%Y-%m-%dT%H:%M}"
            if not shown or self._time_ms(which, shown) == at_ms:
                return "datetime-local", shown
        return "text", written or ""

    def _time_ms(self, which: str, written: str) -> int:
        zone = self._host.time_zone
        try:
            if day := _day(written):
                day += timedelta(days=which == "until")
                return int(datetime.combine(day, time(), zone).timestamp() * 1000)
            return parse_time_ms(written, zone)
        except (ValueError, OverflowError) as error:
            raise Refusal("INVALID_REQUEST", f"The {_ENDS[which]} ({which}): {error}.") from None

    def _local(self, at_ms: int) -> datetime:
        return datetime.fromtimestamp(at_ms / 1000, self._host.time_zone)

    def _row(self, moment: Moment) -> list[object]:
        def written(at_ms: int | None) -> str:
            return "" if at_ms is None else self._local(at_ms).isoformat(" ", "seconds")

        fields = {"time": written(moment.at_ms), "gap_end": written(moment.ends_at_ms)}
        fields |= asdict(moment)
        return [fields[column] for column in _CSV_COLUMNS]


def _day(written: str) -> date | None:
    """The date, if that is all that is written."""
    with suppress(ValueError):
        return parse_date(written)
    return None


def _labelled(choices: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Sorted by label. Labels that are alike are told apart by their values."""
    listed = sorted(choices, key=lambda choice: (choice[1].casefold(), choice[0]))
    counts = Counter(label for _, label in listed)
    return [
        (value, label if counts[label] == 1 else f"{label} ({value})") for value, label in listed
    ]


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO(newline="")
    write_csv(text, rows)
    return text.getvalue()
