"""The parsers return a typed value or a refusal, whatever they are given."""

import contextlib
import json
from typing import Annotated
from urllib.parse import urlencode

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import Meta, Struct

from onceward import Capability
from onceward_capabilities.locks import CodeInSlot
from onceward_capabilities.mqtt_publish import Message
from onceward_capabilities.power import POWER
from onceward_plugins.http import HttpError
from onceward_plugins.http.inputs import from_fields, from_json, pairs
from onceward_plugins.http.jobs import Job
from onceward_plugins.http.settings import address
from onceward_plugins.http.typed_values import read_value
from tests.http.samples import JOB


class Form(Struct):
    name: str | None = None
    count: int | None = None
    agreed: bool = False
    picks: Annotated[list[str], Meta(max_length=3, description="Some")] = []


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(st.binary() | json_values.map(lambda v: json.dumps(JOB | {"arguments": {"v": v}}).encode()))
def test_any_body_decodes_or_is_refused(body):
    try:
        assert from_json(body, Job).arguments == json.loads(body)["arguments"]
    except HttpError as error:
        assert error.status == 400


@given(st.binary() | st.lists(st.tuples(st.sampled_from(Form.__struct_fields__), st.text())))
def test_any_form_decodes_or_is_refused(fields):
    encoded = fields if isinstance(fields, bytes) else urlencode(fields).encode()
    try:
        assert isinstance(from_fields(pairs(encoded), Form), Form)
    except HttpError as error:
        assert error.status == 400


@given(st.text() | st.sampled_from(["null", "NULL", "007", "true", "a&b=c", "100%"]))
def test_text_in_a_form_stays_text(text):
    form = from_fields(pairs(urlencode({"name": text, "picks": text}).encode()), Form)
    assert (form.name, form.picks) == (text.strip() or None, [text.strip()] * bool(text.strip()))


@pytest.mark.parametrize(
    "encoded", [b"count=1&count=2", b"count=null", b"count=1.5", b"count=" + b"9" * 19, b"name=%ff"]
)
def test_an_unclear_field_is_refused(encoded):
    with pytest.raises(HttpError):
        from_fields(pairs(encoded), Form)


@given(st.text() | st.from_regex(r"[\[\]a-f0-9:.]+:[0-9]+", fullmatch=True))
def test_any_address_has_a_real_port_or_is_refused(written):
    with contextlib.suppress(ValueError):
        host, port = address("listen", written)
        assert host and 0 <= port <= 65535


def taking(arguments):
    return Capability(id="a.b.v1", summary="", arguments=arguments, kinds=(), threats="")


def test_a_typed_argument_gets_its_capabilitys_type():
    assert read_value(taking(CodeInSlot), "usercode", "049381") == "049381"
    assert read_value(taking(CodeInSlot), "usercode", "12") == "12"
    assert read_value(taking(CodeInSlot), "code_slot", "3") == 3
    assert read_value(taking(Message), "qos", "1") == 1
    assert read_value(POWER, "value", "Off") is False
    assert read_value(POWER, "value", "1") == "1"
    assert read_value(None, "value", "1") == "1"


@given(st.text() | json_values.map(json.dumps))
def test_any_typed_text_argument_stays_as_typed(text):
    assert read_value(taking(Message), "payload", text) == text
    read_value(taking(Message), "qos", text)
