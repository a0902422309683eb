"""What must hold of each parser that the project wrote, whatever bytes it is given.

Each refuses only with its own kind of error. What it gives is held against an answer that it had
no part in: another reader's, or the value from which the check wrote the text.
"""

import json
import random
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import msgspec
import yaml

from onceward import OncewardError, Refusal, WeeklyHours, canonical_json, parse_time_ms
from onceward_plugins.cloudlink.wire import messages, strict
from onceward_plugins.cloudlink.wire.enrolment import Invitation
from onceward_plugins.cloudlink.wire.fields import base64url
from onceward_plugins.events.firmware import calls, reader
from tests.support import shared

CONTRACT_EXAMPLES = "contract/fixtures"

_ZONE = ZoneInfo("Europe/Paris")
_CLOCKS_CHANGE_MS, _DAY_MS = 1_806_195_600_000, 86_400_000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO_TIME = re.compile(
    rb"\d{4}-\d\d-\d\d(T([01]\d|2[0-3]):\d\d(:\d\d(\.\d{3})?)?(Z|\+\d\d:\d\d)?)?"
)
_TIME_FORMS = ("%Y-%m-%d %H:%M", "%d.%m.%Y %Hh%M", "%a, %d %b %Y at %I:%M %p", "%Y%m%dT%H%M")
_ASSEMBLED = re.compile(rb"[!$\\]|<<|packages|url")
"""A file with none of these has nothing for the reader to include, merge or substitute."""
_CALLS = ("homeassistant.action", "homeassistant.service", "homeassistant.event")
_KEY = "A" * 43


def signed_json(data: bytes) -> None:
    expected = _json_value(data)
    try:
        parsed = strict.parse(data)
    except Refusal as refusal:
        assert expected is None or refusal.code in ("FIELD_BOUND", "JSON_UNSAFE_NUMBER")
        return
    assert expected is not None
    assert _json_value(json.dumps(parsed).encode()) == expected
    assert _json_value(canonical_json(parsed)) == expected
    with suppress(Refusal):
        messages.typed(parsed)


def _json_value(data: bytes) -> bytes | None:
    """One spelling of what `json.loads` reads, in which true is not 1. None if it is not I-JSON."""

    def number(text: str) -> float:
        return float(text) + 0.0  # Which makes 0 of -0.

    def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len({name for name, _ in pairs}) < len(pairs):
            raise ValueError
        return dict(pairs)

    with suppress(ValueError, RecursionError):
        read = json.loads(
            data.decode(), parse_int=number, parse_float=number, object_pairs_hook=members
        )
        return json.dumps(read, sort_keys=True, allow_nan=False, ensure_ascii=False).encode()
    return None


def time(data: bytes) -> None:
    chance = random.Random(data)
    zone = timezone(timedelta(minutes=15 * chance.randint(-48, 56)))
    moment = (_EPOCH + timedelta(days=1, minutes=chance.randrange(10**8))).astimezone(zone)
    assert parse_time_ms(moment.isoformat(), _ZONE) == _ms(moment)
    assert parse_time_ms(moment.strftime(chance.choice(_TIME_FORMS)), zone) == _ms(moment)
    try:
        at_ms = parse_time_ms(data.decode(), _ZONE)
    except ValueError:
        return
    if _ISO_TIME.fullmatch(data):
        moment = datetime.fromisoformat(data.decode())
        assert at_ms == _ms(moment.replace(tzinfo=moment.tzinfo or _ZONE))


def _ms(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(milliseconds=1)


def hours(data: bytes) -> None:
    chance = random.Random(data)
    start = _EPOCH + timedelta(days=7, minutes=chance.randrange(7 * 24 * 60))
    end = start + timedelta(minutes=chance.randrange(1, 24 * 60))
    written = WeeklyHours([f"{start:%a %H:%M}-{end:%H:%M}"])
    around = _ms(start) - 5 * _DAY_MS, _ms(end) + 5 * _DAY_MS
    assert written.windows(*around, UTC) == [(_ms(start), _ms(end))]
    try:
        parsed = WeeklyHours(data.decode().split(";"))
    except ValueError:
        return
    windows = parsed.windows(_CLOCKS_CHANGE_MS - _DAY_MS, _CLOCKS_CHANGE_MS + 8 * _DAY_MS, _ZONE)
    assert windows
    for start_ms, end_ms in windows:
        assert parsed.contains(start_ms, _ZONE)
        assert parsed.contains(end_ms - 1, _ZONE)


def invitation(data: bytes) -> None:
    with suppress(Refusal):
        Invitation.parse(data.decode(errors="replace"))
    try:
        # This form lets the fuzzer work on what the encoding hides.
        parsed = Invitation.parse("onceward1." + base64url(data))
    except Refusal:
        return
    assert list(msgspec.structs.astuple(parsed)) == json.loads(data)
    assert Invitation.parse(parsed.text()) == parsed


def firmware(data: bytes) -> None:
    if b"include" in data and re.search(rb"[/~\\]|\.\.", data):
        return  # It could name a file outside the scratch folder.
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "main.yaml")).write_bytes(data)
        try:
            tree, _ = reader.read(path)
        except OncewardError:
            return
    found = list(calls.calls(tree))
    if not _ASSEMBLED.search(data):
        sections = yaml.load(data.decode("utf-8-sig"), yaml.CBaseLoader)
        expected = {name: each for name, each in sections.items() if not name.startswith(".")}
        assert _with_nulls(tree) == _with_nulls(expected)
        assert len(found) >= _count_calls(expected)


def _with_nulls(tree: object) -> object:
    """PyYAML's base loader leaves every scalar as text, and the reader all but the nulls."""
    if isinstance(tree, dict):
        return {key: _with_nulls(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return list(map(_with_nulls, tree))
    return None if tree in ("", "~", "null", "Null", "NULL") else tree


def _count_calls(tree: object) -> int:
    if isinstance(tree, dict):
        return sum((key in _CALLS) + _count_calls(value) for key, value in tree.items())
    return sum(map(_count_calls, tree)) if isinstance(tree, list) else 0


class Parser(NamedTuple):
    check: Callable[[bytes], None]
    examples: list[bytes]


def _files(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.rglob(pattern))]


_INVITED = ["https://cloud.example", "33333333-3333-4333-8333-333333333333", _KEY]
_PLAIN_FIRMWARE = b"""\
.anchors: [&bell {homeassistant.event: {event: esphome.bell}}]
api:
button:
  - platform: template
    on_press: [*bell, homeassistant.action: {action: light.toggle, data: {entity_id: light.a}}]
"""
PARSERS = {
    "json": Parser(
        signed_json,
        [
            b'{"a": [1.5, -2e9, "\\u00e9", null, true, -0]}',
            b'{"message_kind": "heartbeat", "payload": {"a": 1, "\\u0061": 2}}',
            b'["\\ud83d\\ude00", 9007199254740993, 1e999, NaN]',
            *_files(shared.FOLDER / CONTRACT_EXAMPLES, "*.json"),
        ],
    ),
    "time": Parser(
        time,
        [
            b"2027-01-31 18.30",
            b"Sun, 31 Jan 2027 at 6:30 pm",
            b"20270131T1800-0500",
            b"2027-10-31T02:30:15.250+01:00",
        ],
    ),
    "hours": Parser(hours, [b"mon-fri 22:00-06:00;sat, sun 9am to noon", b"weekdays"]),
    "invitation": Parser(invitation, [json.dumps([*_INVITED, "s", _KEY, "o", _KEY]).encode()]),
    "firmware": Parser(
        firmware,
        [_PLAIN_FIRMWARE, *_files(Path(__file__).parents[1] / "tests/events/firmware", "*.yaml")],
    ),
}
