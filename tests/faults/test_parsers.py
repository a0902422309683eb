"""The fuzzer's checks hold on its examples and on their mutilations, and catch a wrong parser."""

import json
import random
from datetime import UTC

import msgspec
import pytest

from faults import parsers
from faults.parsers import PARSERS
from onceward import Refusal, WeeklyHours, parse_time_ms
from onceward_plugins.cloudlink.wire.enrolment import Invitation
from onceward_plugins.cloudlink.wire.strict import parse


@pytest.mark.parametrize("name", PARSERS)
def test_a_parser_refuses_in_its_own_way_or_gives_the_expected_value(name):
    check, examples = PARSERS[name]
    chance = random.Random(1)
    for example in examples[:5]:
        check(example)
        for _ in range(5):
            cut = chance.randrange(len(example))
            check(example[:cut] + chance.randbytes(1) + example[cut + chance.randrange(3) :])


def refuse(_):
    raise Refusal("JSON_SYNTAX_ERROR", "No.")


def keep_last_duplicate(raw):
    return parse(json.dumps(json.loads(raw)).encode())


INVITED = msgspec.json.decode(PARSERS["invitation"].examples[0], type=Invitation)
WRONG = {
    "constant JSON": ("json", "strict.parse", lambda _: {}),
    "no JSON at all": ("json", "strict.parse", refuse),
    "duplicates": ("json", "strict.parse", keep_last_duplicate),
    "1 for true": ("json", "strict.parse", lambda raw: parse(raw.replace(b"true", b"1"))),
    "constant signed form": ("json", "canonical_json", lambda _: b"{}"),
    "constant time": ("time", "parse_time_ms", lambda *_: 0),
    "no zone": ("time", "parse_time_ms", lambda text, _: parse_time_ms(text, UTC)),
    "whole seconds": ("time", "parse_time_ms", lambda *given: round(parse_time_ms(*given), -3)),
    "constant hours": ("hours", "WeeklyHours", lambda _: WeeklyHours(["mon"])),
    "constant invitation": (
        "invitation",
        "Invitation.parse",
        lambda _: msgspec.structs.replace(INVITED, url="https://other.example"),
    ),
    "constant firmware": ("firmware", "reader.read", lambda _: ({}, {})),
    "no calls": ("firmware", "calls.calls", lambda _: ()),
}


@pytest.mark.parametrize(("name", "part", "wrong"), WRONG.values(), ids=WRONG)
def test_a_wrong_parser_is_caught_on_the_examples(monkeypatch, name, part, wrong):
    check, examples = PARSERS[name]
    monkeypatch.setattr(f"{parsers.__name__}.{part}", wrong)
    with pytest.raises(AssertionError):
        for example in examples:
            check(example)
