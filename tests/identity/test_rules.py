"""The pure parts: names, the example sentence, times, feeds and overlaps."""

import json
import unicodedata
from collections import Counter
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from hassil import Intents, recognize
from hypothesis import given
from hypothesis import strategies as st

from onceward import Refusal
from onceward_plugins.identity import copresence, feeds, names, times

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Zoë", " ZOË "),
        ("Zoë", "Zoe\u0308\u200b"),
        ("Mary Ann", "mary\u00a0 \tann"),
        ("Strauß", "STRAUSS"),
        ("O'Neill", "o\u2019neill"),
        ("Kai", "\uff2b\uff41\uff49"),
    ],
)
def test_spellings_that_look_alike_are_one_name(one, other):
    assert names.key(one) == names.key(other)


def test_accents_and_word_breaks_tell_names_apart():
    assert len({names.key(each) for each in ("Zoe", "Zoë", "Jo Ann", "Joann")}) == 4


def test_the_example_sentence_captures_a_whole_name():
    sentences = Path(__file__).parents[2] / "examples/home-assistant/custom_sentences"
    with (sentences / "en/register.yaml").open() as file:
        heard = recognize("Register me as Zoë O'Neill.", Intents.from_yaml(file))
    assert (heard.intent.name, heard.entities["name"].value) == ("RegisterPerson", "Zoë O'Neill")


@given(st.text(max_size=30), st.sampled_from(["NFC", "NFD"]))
def test_tidying_is_stable_and_keeps_who_a_name_means(written, form):
    with suppress(Refusal):
        name = names.tidied(written)
        assert names.tidied(name) == name
        assert names.key(name) == names.key(unicodedata.normalize(form, f" {written} "))


@pytest.mark.parametrize(
    "written",
    [
        "2027-01-31 18:00",
        " 2027-01-31t18:00:00 ",
        "2027-01-31 17:00:00.000123+00:00",
        "2027-01-31T17:00:00Z",
        "2027-01-31T19:00:00 02:00",
        "2027-01-31 19:00:00.000001 02:00",
        "2027-1-31 6:00 pm",
        "2027/01/31 18.00",
        "31.01.2027 18:00",
        "31 Jan 2027, 18:00",
        "January 31, 2027 at 6:00 PM",
        "1801414800",
        1801414800.0,
    ],
)
def test_times_are_read_as_people_and_home_assistant_write_them(written):
    assert times.shown(times.parse("at", written, PARIS), PARIS) == "2027-01-31T18:00:00+01:00"


@pytest.mark.parametrize(
    "written",
    [
        "01/02/2027",
        "2027-10-31 02:30",
        "28.03.2027 02:30",
        "2027-01-31 10:00 11:00",
        "2027-02-30",
        "18:00",
        " ",
        0,
        1.8e12,
    ],
)
def test_an_ambiguous_or_impossible_time_is_refused(written):
    with pytest.raises(Refusal, match="expires_at: "):
        times.parse_optional("expires_at", written, PARIS)


@given(st.text("0123456789-/.:T +Z", max_size=26) | st.text(max_size=12) | st.floats())
def test_any_text_is_a_time_or_a_refusal(written):
    with suppress(Refusal):
        assert times.shown(times.parse("at", written, PARIS), PARIS)


@given(st.integers(10**12, 4 * 10**12))
def test_a_shown_time_reads_back_even_through_a_url(at_ms):
    shown = times.shown(at_ms, PARIS)
    for written in (shown, shown.replace("+", " ")):
        assert times.parse("at", written, PARIS) == at_ms // 1000 * 1000


KEYS = st.sampled_from(["after", "label", "sub_label", "temperature", "condition"])
JSON = st.recursive(
    st.none() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=5,
)


@given(JSON.map(json.dumps) | st.text(max_size=10))
def test_a_stray_message_is_ignored(payload):
    message = feeds.Message(payload, retained=False)
    assert isinstance(feeds.recognised_name(message), str | None)
    assert isinstance(feeds.weather(message), feeds.Weather | None)


def test_a_retained_event_is_no_sighting():
    payload = '{"after": {"label": "person", "sub_label": "Oma"}}'
    seen = [feeds.recognised_name(feeds.Message(payload, each)) for each in (False, True)]
    assert seen == ["Oma", None]


@given(
    st.lists(st.tuples(st.integers(1, 5), st.integers(0, 30), st.integers(1, 12)), max_size=14),
    st.none() | st.integers(1, 5),
    st.integers(1, 100),
)
def test_co_presence_equals_comparing_every_two_visits(visits, person_id, limit):
    unit = 10**11
    spans = [(who, start * unit, (start + length) * unit) for who, start, length in visits]
    every, totals = [], Counter()
    for (a, *first), (b, *second) in combinations(sorted(spans), 2):
        start, end = max(first[0], second[0]), min(first[1], second[1])
        if a != b and start < end:
            totals[a, b] += end - start
            every += [(end, start, a, b)] * (person_id in (None, a, b))
    assert copresence.time_together(spans) == totals
    for one in {who for who, _, _ in spans}:
        assert copresence.time_with(spans, one) == {k: v for k, v in totals.items() if one in k}
    latest = copresence.latest_overlaps(spans, person_id, limit)
    assert Counter(latest) <= Counter(every)
    assert [each[0] for each in latest] == sorted((each[0] for each in every), reverse=True)[:limit]
