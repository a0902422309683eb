"""What must hold of each parser that the project wrote, whatever bytes it is given.

Each either refuses with its own kind of error, or gives something that reads back the same.
"""

import json
import re
import tempfile
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from onceward import OncewardError, Refusal, WeeklyHours, canonical_json, parse_time_ms
from onceward_plugins.cloudlink.wire import messages, strict
from onceward_plugins.cloudlink.wire.enrolment import Invitation
from onceward_plugins.cloudlink.wire.fields import base64url
from onceward_plugins.events.firmware import calls, reader

_ROOT = Path(__file__).parents[1]
_ZONE = ZoneInfo("Europe/Paris")
_CLOCKS_CHANGE_MS, _DAY_MS = 1_806_195_600_000, 86_400_000
_KEY = "A" * 43


def signed_json(data: bytes) -> None:
    with suppress(Refusal):
        parsed = strict.parse(data)
        signed = canonical_json(parsed)
        assert signed == canonical_json(json.loads(signed, parse_int=float))
        messages.typed(parsed)


def time(data: bytes) -> None:
    try:
        at_ms = parse_time_ms(data.decode(), _ZONE)
    except ValueError:
        return
    moment = datetime.fromtimestamp(at_ms / 1000, UTC)
    if 1970 <= moment.year <= 9000:
        assert parse_time_ms(moment.isoformat(), _ZONE) == at_ms


def hours(data: bytes) -> None:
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
    # The second form lets the fuzzer work on what the encoding hides.
    for text in (data.decode(errors="replace"), "onceward1." + base64url(data)):
        with suppress(Refusal):
            parsed = Invitation.parse(text)
            assert Invitation.parse(parsed.text()) == parsed


def firmware(data: bytes) -> None:
    if b"include" in data and re.search(rb"[/~\\]|\.\.", data):
        return  # It could name a file outside the scratch folder.
    with tempfile.TemporaryDirectory() as scratch, suppress(OncewardError):
        (path := Path(scratch, "main.yaml")).write_bytes(data)
        list(calls.calls(reader.read(path)[0]))


class Parser(NamedTuple):
    check: Callable[[bytes], None]
    examples: list[bytes]


def _files(folder: Path, pattern: str) -> list[bytes]:
    return [path.read_bytes() for path in sorted(folder.rglob(pattern))]


_INVITED = ["https://cloud.example", "33333333-3333-4333-8333-333333333333", _KEY]
PARSERS = {
    "json": Parser(
        signed_json,
        [
            b'{"a": [1.5, -2e9, "\\u00e9", null]}',
            *_files(_ROOT.parent / "shared/contract/fixtures", "*.json"),
        ],
    ),
    "time": Parser(
        time, [b"2027-01-31 18.30", b"Sun, 31 Jan 2027 at 6:30 pm", b"20270131T1800-0500"]
    ),
    "hours": Parser(hours, [b"mon-fri 22:00-06:00;sat, sun 9am to noon", b"weekdays"]),
    "invitation": Parser(invitation, [json.dumps([*_INVITED, "s", _KEY, "o", _KEY]).encode()]),
    "firmware": Parser(firmware, _files(_ROOT / "tests/events/firmware", "*.yaml")),
}
