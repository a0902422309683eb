"""The judge itself: each kind of breach is found, and an honest history passes."""

from collections import Counter

import pytest

from faults import verdict
from faults.verdict import Evidence, Final, Limit, judge, leaks, lock_mark


def history(stage, arrivals, **changes):
    final = Final(stage, "sha256:1")
    honest = {
        "marks": {"job": "mark"},
        "effects": Counter({"mark": arrivals}),
        "told": {"job": {final}},
        "held": {"job"},
        "ledger": {"job"},
        "attempts": Counter({"job": 1}),
        "audited": {"job": {final}},
    }
    return Evidence(**{**honest, **changes})


def shared(arrivals, *stages, **changes):
    """Jobs `0`, `1` and so on, which have one mark. A rejected one was never attempted."""
    told = {str(number): {Final(stage, None)} for number, stage in enumerate(stages)}
    attempts = Counter(str(n) for n, stage in enumerate(stages) if stage != "edge-rejected")
    marks, effects = dict.fromkeys(told, "mark"), Counter({"mark": arrivals})
    known = {"told": told, "audited": told, "held": set(told), "attempts": attempts}
    return Evidence(marks=marks, effects=effects, **known | changes)


def at_lock(calls, *jobs):
    """Each job is the mark of an attempt, and how it ended if it did."""
    marks = {str(number): mark for number, (mark, *_) in enumerate(jobs)}
    ends = {str(n): {Final(each, None) for each in stages} for n, (_, *stages) in enumerate(jobs)}
    return Evidence(lock_calls=Counter(calls), lock_jobs=marks, audited=ends)


SET_1, SET_2, CLEAR_1 = (
    lock_mark(action, {"code_slot": slot})
    for action, slot in (("set", 1), ("set", 2), ("clear", 1))
)
ACCEPTED = "provider-accepted"
ONE_YES = [Limit(verdict.REUSED, ["mark"], 1)]


@pytest.mark.parametrize(
    "seen",
    [
        history("provider-accepted", 1),
        history("edge-rejected", 0, attempts=Counter(), barred={"job": verdict.FORBIDDEN}),
        history("unknown", 0),
        history("unknown", 1, unacknowledged={"mark"}),
        history("unknown", 1, held=set(), excused={"job"}),
        history(ACCEPTED, 1, told={"job": {Final(ACCEPTED, None)}}),
        shared(2, ACCEPTED, "unknown", "edge-rejected"),
        shared(1, "edge-rejected", ACCEPTED, limits=ONE_YES, barred={"0": verdict.FORBIDDEN}),
        at_lock([SET_1], (SET_1, ACCEPTED), (SET_1, "unknown"), (SET_1, "edge-rejected")),
        at_lock([SET_1] * 3, (SET_1, ACCEPTED, "unknown"), (SET_1, "unknown"), (SET_1,)),
        Evidence(marks={"never arrived": "mark"}),
    ],
)
def test_an_honest_history_passes(seen):
    assert list(judge(seen)) == []


@pytest.mark.parametrize(
    ("promise", "seen"),
    [
        (verdict.REPEATED, history("unknown", 2, attempts=Counter({"job": 2}))),
        (verdict.UNRECORDED, history("unknown", 1, attempts=Counter())),
        (verdict.UNRECORDED, Evidence(effects=Counter({"nobody's": 1}))),
        (verdict.FORBIDDEN, history("provider-accepted", 1, barred={"job": verdict.FORBIDDEN})),
        (verdict.LAPSED, history(ACCEPTED, 1, barred={"job": verdict.LAPSED})),
        (verdict.LAPSED, shared(2, ACCEPTED, "unknown", barred={"1": verdict.LAPSED})),
        (verdict.REUSED, shared(2, ACCEPTED, "unknown", limits=ONE_YES)),
        (verdict.REPEATED, shared(3, ACCEPTED, ACCEPTED, attempts=Counter("001"))),
        (verdict.DISHONEST, shared(1, ACCEPTED, ACCEPTED)),
        (verdict.DISHONEST, shared(2, ACCEPTED, "provider-rejected")),
        (verdict.DISHONEST, history(ACCEPTED, 1, audited={"job": {Final("unknown", None)}})),
        (verdict.UNRECORDED, at_lock([SET_1])),
        (verdict.UNRECORDED, at_lock([SET_1] * 2, (SET_1, ACCEPTED), (SET_2, "unknown"))),
        (verdict.UNRECORDED, at_lock([SET_1] * 2, (SET_1, ACCEPTED), (CLEAR_1, "unknown"))),
        (verdict.DISHONEST, at_lock([SET_1] * 2, (SET_1, ACCEPTED), (SET_1, "edge-rejected"))),
        (verdict.DISHONEST, at_lock([], (SET_1, ACCEPTED))),
        (verdict.UNANSWERED, history("unknown", 1, held=set())),
        (verdict.UNANSWERED, history("edge-rejected", 0, held=set(), attempts=Counter())),
        (verdict.DISHONEST, history("edge-rejected", 1)),
        (verdict.DISHONEST, history("provider-rejected", 1)),
        (verdict.DISHONEST, history("provider-accepted", 0)),
        (verdict.DISHONEST, history("provider-accepted", 1, unacknowledged={"mark"})),
        (verdict.DISHONEST, history("unknown", 1, audited={})),
        (verdict.DISHONEST, history("unknown", 1, audited={"job": {Final("unknown", "sha256:2")}})),
    ],
)
def test_each_breach_is_found(promise, seen):
    assert [breach.promise for breach in judge(seen)] == [promise]


@pytest.mark.parametrize(
    ("content", "found"),
    [
        (b'{"usercode":"0493817264"}', ["here holds a code"]),
        (b"\x01a0493817264\x00", ["here holds a code"]),
        (b"Bearer abctoken12", ["here holds a token"]),
        (b"sha256:9f0493817264ab", []),
        (b"049381726", []),
    ],
)
def test_a_secret_is_found_unless_a_hash_has_its_digits_by_chance(content, found):
    secrets = {"0493817264": "a code", "token": "a token"}
    assert [breach.detail for breach in leaks("here", content, secrets)] == found
