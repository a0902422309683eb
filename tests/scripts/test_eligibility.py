"""Which scripts can be approved, and what exactly they mean."""

import codecs

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward import canonical_json
from onceward_capabilities.lock_code import CLEAR_CODE, SET_CODE
from onceward_capabilities.mqtt_publish import PUBLISH
from onceward_capabilities.power import POWER
from onceward_plugins.scripts.allow_lists import readings
from onceward_plugins.scripts.calls import Unread
from onceward_plugins.scripts.document import Document, Ineligible
from onceward_plugins.scripts.steps import MAX_STEPS, steps_of
from onceward_plugins.scripts.yaml_file import parse
from tests.scripts.owner import CODE, EXAMPLE, LAMP, publish, sequence, set_code
from tests.scripts.spellings import SPELLINGS

KNOWN = (POWER, PUBLISH, SET_CODE, CLEAR_CODE)


def steps(script):
    """Of a file's text, or of a script as Home Assistant gives it. Raises its first problem."""
    found = steps_of(parse(script) if isinstance(script, str) else Document(script), KNOWN, {}.get)
    for each in found:
        if isinstance(each, Unread):
            raise each.problem
    return found


def meaning(script):
    return [(each.spelling.action, each.target, each.fixed) for each in steps(script)]


def refusal(text):
    with pytest.raises(Ineligible) as caught:
        steps(text)
    return caught.value


def mqtt(data):
    return "{action: mqtt.publish, data: {" + data + "}}"


def lock(target="entity_id: lock.node_2", data="code_slot: 3, usercode: '1234'"):
    return f"{{action: zwave_js.set_lock_usercode, target: {{{target}}}, data: {{{data}}}}}"


@pytest.mark.parametrize(
    ("step", "path"),
    [
        ("{delay: 3}", ".delay"),
        ("{if: [], then: []}", ".if"),
        ("{choose: []}", ".choose"),
        ("{repeat: {count: 2}}", ".repeat"),
        ("{parallel: []}", ".parallel"),
        ("{condition: state}", ".condition"),
        ("{variables: {a: 1}}", ".variables"),
        ("{wait_template: x}", ".wait_template"),
        (LAMP[:-1] + ", enabled: '{{ x }}'}", ".enabled"),
        (LAMP[:-1] + ", continue_on_error: true}", ".continue_on_error"),
        (LAMP[:-1] + ", response_variable: r}", ".response_variable"),
        (LAMP[:-1] + ", data_template: {a: 1}}", ".data_template.a"),
        (LAMP[:-1] + ", service: light.turn_on}", ""),
        (LAMP[:-1] + ", data: {brightness: 9}}", ".data.brightness"),
        (LAMP[:-1] + ", data: {value: false}}", ".data.value"),
        (LAMP[:-1] + ", data: {area_id: hall}}", ".data.area_id"),
        ("{action: light.turn_on, data: {entity_id: switch.plug}}", ".data.entity_id"),
        ("{action: light.turn_on, entity_id: '{{ x }}'}", ".entity_id"),
        ("{sequence: [{delay: 1}]}", ".sequence[0].delay"),
        (LAMP[:-1] + ", data: '{{ x }}'}", ".data"),
        ("just text", ""),
        ("{action: '{{ name }}'}", ".action"),
        ("{action: notify.phone}", ".action"),
        ("{service: lock.unlock}", ".service"),
        ("{action: light.turn_on, target: {entity_id: switch.plug}}", ".target.entity_id"),
        ("{action: light.turn_on}", ".target.entity_id"),
        (lock("entity_id: all"), ".target.entity_id"),
        (lock("entity_id: [lock.a, light.b]"), ".target.entity_id"),
        (lock("entity_id: 'lock.{{ x }}'"), ".target.entity_id"),
        (lock("entity_id: light.lamp"), ".target.entity_id"),
        (lock("area_id: hall"), ".target.area_id"),
        (lock(data="code_slot: '{{ 3 }}', usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: true, usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: '3.5', usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: 4.7, usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: 010, usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: 0, usercode: '1234'"), ".data.code_slot"),
        (lock(data="code_slot: 3"), ".data.usercode"),
        ("{action: mqtt.publish, target: {entity_id: a.b}, data: {topic: t}}", ".target.entity_id"),
        (mqtt("payload: x"), ".data.topic"),
        (mqtt("topic: ''"), ".data.topic"),
        (mqtt("topic: '{{ t }}'"), ".data.topic"),
        (mqtt("topic: t, qos: 3"), ".data.qos"),
        (mqtt("topic: t, qos: true"), ".data.qos"),
        (mqtt("topic: t, retain: '{{ r }}'"), ".data.retain"),
        (mqtt("topic: t, retain: maybe"), ".data.retain"),
        (mqtt("topic: t, encoding: latin-1"), ".data.encoding"),
        (mqtt("topic: t, evaluate_payload: true"), ".data.evaluate_payload"),
        (mqtt("topic: t, payload_template: x"), ".data.payload_template"),
        (mqtt("topic: t, payload: {a: '{{ x }}'}"), ".data.payload"),
        (mqtt("topic: t, payload: !secret x"), ".data.payload"),
        (mqtt("topic: t, topic: u"), ".data.topic"),
    ],
)
def test_one_step_that_is_not_understood_refuses_the_script_with_its_path_and_line(step, path):
    error = refusal(sequence(LAMP, step))
    assert (error.path, error.line) == ("sequence[1]" + path, 3)


@pytest.mark.parametrize(
    "action",
    [
        "script.turn_on",
        "script.other",
        "automation.trigger",
        "shell_command.x",
        "rest_command.x",
        "backup.create",
        "hassio.host_reboot",
        "update.install",
        "homeassistant.restart",
        "mqtt.reload",
    ],
)
def test_an_excluded_action_is_named_as_excluded_for_good(action):
    assert "excluded for good" in refusal(sequence(f"action: {action}")).reason


@pytest.mark.parametrize("key", ["fields", "variables", "use_blueprint"])
def test_a_script_takes_no_input(key):
    assert refusal(f"{key}: {{a: 1}}\n" + sequence(LAMP)).path == key


@pytest.mark.parametrize("text", ["sequence: []", "alias: x", sequence(*[LAMP] * (MAX_STEPS + 1))])
def test_a_sequence_is_neither_empty_nor_endless(text):
    assert refusal(text).path == "sequence"


def test_what_home_assistants_editor_writes_is_eligible():
    (step,) = steps(
        """
        alias: Ring
        description: ""
        icon: mdi:bell
        mode: single
        sequence:
          - service: mqtt.publish
            alias: Ring it
            metadata: {}
            data: {evaluate_payload: false, encoding: utf-8, qos: "1", retain: yes, topic: a/b}
        """
    )
    assert step.fixed == {"topic": "a/b", "payload": "", "qos": 1, "retain": True}


@pytest.mark.parametrize(("script", "calls"), SPELLINGS)
def test_each_of_home_assistants_spellings_means_what_it_does_there(script, calls):
    assert meaning(script) == calls


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        ("{delay: 3}", "never waits"),
        ("{if: [], then: []}", "condition"),
        ("{scene: scene.night}", "excluded for good"),
        ("{action: homeassistant.turn_on, entity_id: script.x}", "excluded for good"),
        (LAMP[:-1] + ", continue_on_error: true}", "stops at the first step"),
        (LAMP[:-1] + ", data: {transition: 2}}", "cannot send this"),
        (lock("device_id: abc"), "can change while the script does not"),
        (lock("entity_id: all"), "can grow"),
        (mqtt("topic: t, payload: user,hunter"), "has a comma"),
    ],
)
def test_a_refusal_names_its_real_cause(step, cause):
    error = refusal(sequence(step))
    assert cause in error.reason
    assert "hunter" not in error.detail


def test_a_whole_scripts_yaml_is_refused_by_the_id_and_line_of_its_second_script():
    entry = "'160000000000{}':\n  alias: A\n  sequence:\n  - delay: 1\n"
    error = refusal("".join(map(entry.format, (1, 2, 3))))
    assert (error.path, error.line) == ("1600000000002", 5)
    assert error.reason.endswith("such as script.1600000000001.")
    assert refusal(entry.format(1)).detail.startswith("sequence[0].delay, line 4")


@pytest.mark.parametrize("written", ["on", "ON", "off", "no", "true", "007", "1.50", "12:30", "n"])
def test_an_unquoted_payload_is_taken_as_written(written):
    assert steps(sequence(publish(written)))[0].fixed["payload"] == written


def test_a_payload_that_home_assistant_has_made_a_boolean_is_refused():
    step = {"action": "mqtt.publish", "data": {"topic": "t", "payload": True}}
    with pytest.raises(Ineligible, match="quotes"):
        steps({"sequence": [step]})


@pytest.mark.parametrize("code", ["0123", "0000", CODE])
def test_a_quoted_code_keeps_its_leading_zeros(code):
    assert steps(sequence(set_code(f'"{code}"')))[0].fixed["usercode"] == code


@pytest.mark.parametrize(
    "written", ["0123", "0000", "4938", "'٠١٢٣'", "'493'", "'49381749381'", "' 4938'", '"4938\\n"']
)
def test_a_code_that_could_be_misread_is_refused_with_a_hint_to_quote(written):
    error = refusal(sequence(set_code(written)))
    assert (error.line, "quotes" in error.reason) == (6, True)
    assert written.strip("'\" ") not in error.detail


@pytest.mark.parametrize(
    "written",
    [
        '"493817',
        "*493817",
        "!493817 x",
        "[493817",
        "493817: x",
        "'1234'\n      usercode: '493817'",
        "'1234'\n      usercode493817: x",
        "{{ '493817' }}",
        '"\\q493817"',
        "'493817\x00'",
    ],
)
def test_a_mistake_beside_a_code_does_not_repeat_the_code(written):
    assert "493817" not in refusal(sequence(set_code(written))).detail


def test_anchors_and_merges_mean_what_they_do_in_home_assistant():
    first, second = steps(
        sequence(
            "{action: mqtt.publish, data: &shared {topic: t, payload: a}}",
            "{action: mqtt.publish, data: {payload: b, <<: *shared}}",
        )
    )
    assert second.fixed == {**first.fixed, "payload": "b"}


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ALIAS_BOMB, "aliases included"),
        ("a: &a [*a]", "nested"),
        ("a: &a {<<: *a}", "nested"),
        ("[" * 17 + "]" * 17, "nested"),
        ("- " * 30_000, "nested"),
        ("a: 1\n---\nb: 2", "one valid YAML document"),
        ("a: 1\n---\n", "Remove the `---`"),
        ("- action: light.turn_on", "`sequence:` above its steps"),
        ("a: !!python/name:os.getcwd", "Tags"),
        ("%YAML 1.7\n---\na: 1", "not YAML"),
        ('a: "\\ud800"', "half a character"),
    ],
    ids=lambda value: value[:16],
)
def test_yaml_past_a_limit_is_refused_with_the_cause(text, cause):
    assert cause in refusal(text).reason


@pytest.mark.anyio
async def test_a_file_as_people_save_it_has_the_same_digest_or_a_clear_refusal(owner):
    async def saved(content, file="it.yaml"):
        (owner.folder / "scripts" / file).write_bytes(content)
        return await owner.show(file.partition(".")[0])

    clean = (await saved(EXAMPLE.encode()))["snapshot_digest"]
    assert clean
    for variant in (
        codecs.BOM_UTF8 + EXAMPLE.encode(),
        EXAMPLE.replace("\n", "\r\n").encode(),
        ("---\n" + EXAMPLE + "...\n").encode(),
        ("it:\n  " + EXAMPLE.replace("\n", "\n  ")).encode(),
        ("'1600000000001':\n  " + EXAMPLE.replace("\n", "\n  ")).encode(),
        ("script:\n  other:\n    " + EXAMPLE.replace("\n", "\n    ")).encode(),
        ("timer: {a: }\nscript door:\n  it:\n    " + EXAMPLE.replace("\n", "\n    ")).encode(),
    ):
        assert (await saved(variant))["snapshot_digest"] == clean
    assert (await saved(EXAMPLE.encode(), "short.yml"))["snapshot_digest"] == clean
    for content, file, cause in (
        (EXAMPLE.encode("utf-16"), "it.yaml", "not UTF-8"),
        (EXAMPLE.replace("alias: ", "alias:\xa0").encode(), "it.yaml", "Line 2 has a tab or a no"),
        (EXAMPLE.replace("  - ", "\t- ").encode(), "it.yaml", "Line 4 has a tab"),
        (EXAMPLE.replace("slot: 3", "slot: x").encode(), "it.yaml", "a whole number"),
        (
            sequence(publish("x", "\u201ca/b\u201d")).encode(),
            "it.yaml",
            "topic, line 4: YAML takes curly",
        ),
        (sequence(publish("on\xa0")).encode(), "it.yaml", "Line 5 has a no-break space"),
        (sequence(publish("x", "a\xa0b")).encode(), "it.yaml", "Line 4 has a no-break space"),
        (
            sequence(publish("'{{ f(\u2018a\u2019) }}'")).encode(),
            "it.yaml",
            "Line 5 has a curly quote",
        ),
        (sequence(set_code("\u201c1234\u201d")).encode(), "it.yaml", "Line 6 has a curly quote"),
        (b"", "it.yaml", "empty"),
        (b"#" * 65_537, "it.yaml", "larger than 65,536"),
        (EXAMPLE.encode(), "short.yaml", "Remove one"),
    ):
        script = await saved(content, file)
        assert (script["state"], cause in script["problem"]["detail"]) == ("ineligible", True)


PIECES = [*"{}[]:,-?|>&*!%#'\"\\\n\t ", "\n  ", "<<: ", "&a ", "*a", "!!int ", "---", "on", "0o1"]


@given(st.lists(st.tuples(st.integers(0, len(EXAMPLE)), st.sampled_from(PIECES)), max_size=4))
def test_a_damaged_file_is_read_or_refused_and_never_crashes(insertions):
    text = EXAMPLE
    for at, piece in insertions:
        text = text[:at] + piece + text[at:]
    try:
        assert steps(text)
    except Ineligible as error:
        assert error.reason


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@given(st.sampled_from(["topic", "payload", "qos", "retain", "encoding"]), JSON)
def test_any_value_from_home_assistant_is_read_as_plain_json_or_refused(key, value):
    step = {"action": "mqtt.publish", "data": {"topic": "t", key: value}}
    try:
        (read,) = steps({"sequence": [step]})
    except Ineligible as error:
        assert error.path == f"sequence[0].data.{key}"
    else:
        assert canonical_json(dict(read.fixed))


@given(st.text(max_size=30) | JSON.map(repr))
def test_a_rendering_stands_for_itself_and_at_most_one_value_that_is_not_text(text):
    first, *others = readings(text)
    assert first == text
    assert len(others) <= 1
    assert all(canonical_json(each) and not isinstance(each, str) for each in others)
