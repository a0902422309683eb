import hashlib

from hypothesis import given
from hypothesis import strategies as st

from onceward import canonical_json
from onceward_plugins.passes import derivation
from onceward_plugins.passes.slots import busiest
from onceward_plugins.passes.states import (
    HOLDING,
    LEAVING,
    LINGERING,
    MOVES,
    OPEN,
    State,
    after,
    next_step,
)

EVENTS = sorted({event for moves in MOVES.values() for event in moves})


def keyed(key):
    return lambda value: hashlib.blake2s(canonical_json(value), key=key).digest()


def test_a_slot_is_given_up_only_on_a_reading_or_the_owners_word():
    exits = {
        (state, event)
        for state in HOLDING
        for event in EVENTS
        if after(state, event) not in HOLDING
    }
    assert exits == {
        *((state, "differs") for state in HOLDING),
        *((state, "dismiss") for state in LEAVING),
        *((state, "copy") for state in LEAVING),
        (State.CLEARING, "empty"),
    }


def test_a_copy_is_watched_until_a_reading_or_the_owners_word():
    assert {after(state, "copy") for state in (*LEAVING, State.WAITING)} == {State.COPIED}
    exits = {event for event in EVENTS if after(State.COPIED, event) not in LINGERING}
    assert exits == {"empty", "differs", "dismiss"}


def test_a_masked_value_is_never_a_mismatch():
    assert all(after(state, "masked") == after(state, "match") for state in HOLDING)


@given(st.lists(st.sampled_from([e for e in EVENTS if e != "retry"]), max_size=12))
def test_a_code_is_never_set_once_its_pass_is_over(events):
    state = State.WAITING
    for event in events:
        state = after(after(state, event), "over")
        assert next_step(state, 0, 0) != "set"
    for start in OPEN - {State.UNSURE}:
        state = after(start, "over")
        for event in events:
            state = after(state, event)
            assert next_step(state, 0, 0) != "set"


@given(st.text(max_size=60))
def test_only_the_whole_secret_of_this_gateway_opens_a_pass(noise):
    digest, pass_id = keyed(b"ours"), "0123456789abcdef"
    secret = derivation.link_secret(digest, pass_id)
    assert derivation.pass_of(digest, secret) == pass_id
    assert derivation.pass_of(keyed(b"theirs"), secret) is None
    for wrong in (noise, pass_id + noise, secret[:-1], secret + noise + "a"):
        assert derivation.pass_of(digest, wrong) is None


def test_codes_keep_leading_zeros_and_depend_on_the_key():
    ids = [f"{number:016x}" for number in range(200)]
    ours, theirs = ([derivation.door_code(keyed(k), i, 6) for i in ids] for k in (b"a", b"b"))
    assert {len(code) for code in ours} == {6}
    assert {code[0] for code in ours} == set("0123456789")
    assert not set(ours) & set(theirs)


def test_codes_that_anyone_would_try_are_obvious():
    assert all(map(derivation.is_obvious, ["0000", "1212", "1234", "987654", "7890"]))
    assert not any(map(derivation.is_obvious, ["1243", "049381"]))


WINDOW = st.tuples(st.integers(0, 12), st.integers(1, 6)).map(lambda w: (w[0], w[0] + w[1]))


@given(st.lists(WINDOW, max_size=8), WINDOW, st.lists(WINDOW, max_size=1))
def test_the_slots_needed_are_those_of_the_busiest_new_moment(windows, wanted, had):
    new = [moment for moment in range(*wanted) if not any(a <= moment < b for a, b in had)]
    most = max((sum(a <= moment < b for a, b in windows) for moment in new), default=None)
    found = busiest([wanted], had, [[each] for each in windows])
    assert (None if found is None else len(found)) == most
