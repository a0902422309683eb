"""The parsers, and the mapping whose output must always pass them."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from onceward import Area, Device, Observation, Point, Refusal, Target, Traits
from onceward_conformance.cloud.drafts import draft
from onceward_plugins.cloudlink import mapping
from onceward_plugins.cloudlink.wire import integration, signing, strict
from onceward_plugins.cloudlink.wire.control import INTEGRATION_CONTROL, POWER
from onceward_plugins.cloudlink.wire.fields import convert, identifier, plain_text
from onceward_plugins.cloudlink.wire.messages import typed
from onceward_plugins.cloudlink.wire.session import Binding
from tests.cloudlink import schemas

ID = "33333333-3333-4333-8333-333333333333"
SIGNER = signing.Signer("cloud", bytes(32))
KEYS = {"cloud": signing.key_bytes(SIGNER.public_key)}
TARGET = {"integration_id": "a", "snapshot_generation": "1", "entity_id": "b", "point_key": "is_on"}

keys = st.text(max_size=3)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53) + 1, 2**53 - 1) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=5,
)
texts = st.text(st.characters(), max_size=6) | st.sampled_from(
    ["x:b:QQ", "\n", "a" * 300, "\ud800"]
)


def offer():
    made = draft(INTEGRATION_CONTROL, POWER, dict(TARGET), {"value": True}, 1000)
    return made._signed(Binding(ID, ID, 1, 1), SIGNER)


def places(value):
    for name, item in value.items():
        yield value, name
        if isinstance(item, dict):
            yield from places(item)


def code_of(call, *arguments):
    with pytest.raises(Refusal) as raised:
        call(*arguments)
    return raised.value.code


@pytest.mark.parametrize(
    ("raw", "code"),
    [
        (b"NaN", "JSON_NON_FINITE_NUMBER"),
        (b"[1e999]", "JSON_NON_FINITE_NUMBER"),
        (b"1e20", "JSON_UNSAFE_NUMBER"),
        (b"1e100", "JSON_UNSAFE_NUMBER"),
        (b"1" * 5000, "FIELD_BOUND"),
        (b'{"\\udc00":1}', "JSON_INVALID_UNICODE"),
        ("{}".encode("utf-16"), "JSON_INVALID_UNICODE"),
        (b"\xef\xbb\xbf{}", "JSON_SYNTAX_ERROR"),
        (b"[" * 33 + b"]" * 33, "FIELD_BOUND"),
        (b"[" * 100_000, "FIELD_BOUND"),
        (b" " * 262_144 + b"1", "FIELD_BOUND"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_ambiguous_or_oversized_json_is_refused(raw, code):
    assert code_of(strict.parse, raw) == code


def test_json_at_the_limits_is_taken():
    assert strict.parse(b"[" * 32 + b"]" * 31 + b",[]]")
    assert strict.parse(b" " * 262_143 + b"1") == 1


@given(values, st.binary(max_size=4), st.integers(0, 40))
def test_json_parses_to_its_value_or_is_refused(value, noise, at):
    raw = json.dumps(value).encode()
    assert strict.parse(raw) == value
    with suppress(Refusal):
        assert strict.parse(raw[:at] + noise + raw[at:]) == json.loads(raw[:at] + noise + raw[at:])


@pytest.mark.usefixtures("contract_schemas")
@given(st.data(), values)
def test_a_changed_offer_never_verifies_and_is_decoded_only_if_it_fits_the_schema(data, value):
    members = offer()
    options = list(places(members))
    parent, name = options[data.draw(st.integers(0, len(options) - 1))]
    if json.dumps(parent[name]) == json.dumps(value):
        return
    parent[name] = value
    with pytest.raises(Refusal):
        message = typed(members)
        schemas.check(members)
        signing.verify(KEYS, message.cloud_authentication, *signing.signed_offer(members))


def test_no_text_in_an_offer_may_end_in_a_newline_and_no_member_may_be_null():
    members = offer()
    for parent, name in list(places(members)):
        original = parent[name]
        for wrong in (None, f"{original}\n"):
            parent[name] = wrong
            assert code_of(typed, members)
        parent[name] = original


def test_a_signature_has_one_spelling():
    members = offer()
    proof = members["cloud_authentication"]
    proof["signature"] = proof["signature"][:-1] + chr(ord(proof["signature"][-1]) + 1)
    arguments = KEYS, typed(members).cloud_authentication, *signing.signed_offer(members)
    assert code_of(signing.verify, *arguments) == "AUTHENTICATION_INVALID"


def test_an_offer_signed_as_the_profile_says_verifies_too():
    members = offer()
    del members["cloud_authentication"]
    schema = "aether.cloudlink.integration-action-offer-signing.v1alpha1"
    members["cloud_authentication"] = SIGNER.sign({**members, "schema": schema})
    signing.verify(KEYS, typed(members).cloud_authentication, *signing.signed_offer(members))


@given(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=20))
def test_an_id_that_the_contract_forbids_is_encoded_and_comes_back(stable_id):
    assert plain_text(identifier(stable_id)) == stable_id


areas = st.none() | st.builds(Area, id=texts, title=texts)
types = st.sampled_from(["boolean", "uint64", "float64", "string"])
targets = st.builds(
    Target,
    id=st.none() | texts,
    name=texts,
    title=texts,
    traits=st.builds(Traits, kind=texts),
    area=areas,
    device=st.none() | st.builds(Device, id=texts, title=texts, area=areas, model=texts),
    points=st.lists(st.builds(Point, key=texts, type=types, unit=texts), max_size=3).map(tuple),
)


@settings(max_examples=60)
@given(targets, st.booleans() | st.integers() | st.floats() | texts | st.just(1e20), st.booleans())
def test_whatever_a_provider_reports_is_valid_on_the_wire(target, value, connected):
    common = {"integration_id": "a", "snapshot_generation": "1", "observed_at_ms": "1"}
    topology = {**common, **mapping.describe([target]), "integration_kind": "b"}
    seen = Observation(
        available=True, observed_at_ms=1, values={point.key: value for point in target.points}
    )
    subject = {"entity_id": mapping.entity_id(target), "observed_at_ms": "1"}
    items = [{**subject, **each} for each in mapping.readings(target, seen, connected)]
    batch = {**common, "batch_id": "c", "observations": items}
    topology, batch = (
        convert(strict.parse(json.dumps({**payload, "schema": schema}).encode()), kind)
        for payload, schema, kind in (
            (topology, integration.TOPOLOGY_SCHEMA, integration.Topology),
            (batch, integration.OBSERVATIONS_SCHEMA, integration.Observations),
        )
    )
    integration.Snapshot(topology).check_observations(batch)
