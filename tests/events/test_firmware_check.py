import json
import os
import tempfile
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from onceward.cli.main import main
from tests.events.rig import RESTART, TAB5

TABLET = Path(__file__).parent / "firmware/tablet.yaml"
LAB = Path(__file__).parents[1] / "lab/firmware.yaml"
CALL = "homeassistant.action: {action: light.turn_on}"


def run(*arguments):
    return CliRunner().invoke(
        main, ["events", "check", *map(str, arguments)], catch_exceptions=False
    )


def findings(file, *options):
    result = run(file, "--json", *options)
    found = json.loads(result.output)
    assert result.exit_code == bool(found)
    return found


def places(file, *options):
    return [
        (Path(each["file"]).name, each["line"], each["kind"]) for each in findings(file, *options)
    ]


def write(folder, main, **others):
    for name, text in {"main": main, **others}.items():
        path = folder / f"{name.replace('__', '/')}.yaml"
        path.parent.mkdir(exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))
    return folder / "main.yaml"


def test_the_lab_s_three_bad_buttons_are_found_with_the_event_to_write():
    result = run(LAB)
    forged, action, template, summary = result.output.splitlines()
    assert result.exit_code == 1
    assert forged.startswith(f"{LAB}:37: forged: ")
    assert action.startswith(f"{LAB}:41: action: This calls homeassistant.restart. ")
    assert f"homeassistant.event: {{event: esphome.{RESTART}}}" in action
    assert template.startswith(f"{LAB}:45: template: ")
    assert summary == "3 event(s), 3 finding(s)."
    assert places(LAB, "--ignore", "forged", "--ignore", "template") == [(LAB.name, 41, "action")]


def test_a_tablet_that_matches_its_routes_passes_without_any_secret(tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text(
        '[adapters.home]\ntoken_file = "absent"\n' + TAB5 + TAB5.replace("porch", "b")
    )
    for options in ((), ("-c", config), ("-c", config, "--device", "b"), ("--profile", "tab5")):
        assert findings(TABLET, *options) == []
    assert "one of porch, b" in run(TABLET, "-c", config, "--device", "c").output
    assert list(tmp_path.iterdir()) == [config]


def test_routes_and_events_are_compared_both_ways(tmp_path):
    text = TABLET.read_text().replace("tab5_voix_stop", "tab5_other").replace('"02"', '"13"')
    text = text.replace("-hmi", "")
    found = findings(write(tmp_path, text), "--profile", "tab5")
    assert [(each["line"], each["kind"]) for each in found] == [
        (1, "unused"),
        (4, "model"),
        (24, "invalid"),
        (40, "unrouted"),
    ]
    assert "esphome.tab5_voix_stop" in found[0]["message"]
    assert "esphome.tab5_other" in found[3]["message"]
    # The computed name may be that of the route which seemed unused.
    text = text.replace("esphome.tab5_alarm_start", "'esphome.${a + b}'")
    assert [place[1:] for place in places(write(tmp_path, text), "--profile", "tab5")] == [
        (4, "model"),
        (24, "invalid"),
        (40, "unrouted"),
        (60, "unread"),
    ]


def test_a_script_call_is_answered_with_that_script_s_event(tmp_path):
    call = "{service: script.turn_on, data: {entity_id: script.tab5_calendrier_mois}}"
    (found,) = findings(
        write(tmp_path, TABLET.read_text() + f"      - homeassistant.service: {call}")
    )
    assert "esphome.tab5_calendrier_mois, data: {annee: ..., mois: ...}" in found["message"]


def test_calls_are_found_through_includes_packages_anchors_and_substitutions(tmp_path):
    file = write(
        tmp_path,
        """
        substitutions: {board: tab, domain: cover, steps: [homeassistant.action: {action: a.b}]}
        esphome: {name: hall, on_boot: $steps}
        wifi: {password: !secret wifi, ssid: !env_var SSID}
        packages:
          - !include parts/${board}.yaml
          - !include {file: absent.yaml, condition: false}
        .hidden:
          - &unused {homeassistant.action: {action: never.used}}
          - &shared
            on_press: [homeassistant.service: {service: scene.turn_on}]
        button:
          - {<<: *shared, id: one}
          - {<<: [*shared], id: two}
        script: !include_dir_merge_list scripts
        """,
        parts__tab="""
        substitutions: {domain: overridden}
        sensor:
          - <<: !include {file: ../step.yaml, vars: {verb: "open_${domain}"}}
          - !include ../step.yaml
        """,
        step="""
        defaults: {verb: stop}
        on_value:
          - homeassistant.action:
              action: ${domain}.$verb
        """,
        scripts__one=f"- then: [{CALL}]",
        scripts__secrets=f"- then: [{CALL}]",
    )
    named = [
        (os.path.relpath(each["file"], tmp_path), each["line"], each["message"].split()[2])
        for each in findings(file)
    ]
    assert named == [
        ("main.yaml", 1, "a.b."),
        ("main.yaml", 10, "scene.turn_on."),
        ("scripts/one.yaml", 1, "light.turn_on."),
        ("step.yaml", 3, "cover.open_cover."),
        ("step.yaml", 3, "cover.stop."),
    ]
    assert "esphome.hall_scene_turn_on" in run(file).output


def test_extend_adds_and_remove_takes_away(tmp_path):
    file = write(
        tmp_path,
        f"""
        packages: {{base: !include base.yaml}}
        interval: !remove
        button:
          - id: !remove gone
          - {{id: !extend muted, on_press: !remove }}
          - {{id: !extend kept, on_press: [{CALL}]}}
        """,
        base=f"""
        interval: [then: [{CALL}]]
        button:
          - {{id: gone, on_press: [{CALL}]}}
          - {{id: muted, on_press: [{CALL}]}}
          - {{id: kept, on_press: [{CALL}]}}
        """,
    )
    assert places(file) == [("base.yaml", 5, "action"), ("main.yaml", 6, "action")]


def test_lambdas_and_mirrored_entities_count_but_words_about_calls_do_not(tmp_path):
    file = write(
        tmp_path,
        """
        # homeassistant.action: {action: light.turn_on}
        api:
          actions: [{action: ring, then: [logger.log: "homeassistant.action"]}]
        sensor: [{platform: homeassistant, entity_id: sensor.outside}]
        switch: [{platform: homeassistant, entity_id: switch.heater}]
        script:
          - then:
              - lambda: |-
                  // call_homeassistant_service("no.comment");
                  ESP_LOGD("http://", "call_homeassistant_service()");
                  log("//"); call_homeassistant_service("lock.unlock", data);
              - homeassistant.action: {action: !lambda return name;}
              - homeassistant.action: {action: !secret action}
        """,
        secrets="action: hidden.value",
    )
    assert [line for _, line, _ in places(file)] == [5, 11, 12, 13]
    assert "lock.unlock" in run(file).output and "hidden" not in run(file).output


def test_what_cannot_be_read_never_passes_in_silence(tmp_path):
    os.mkfifo(tmp_path / "pipe.yaml")
    file = write(
        tmp_path,
        """
        packages:
          a: github://owner/repository/base.yaml@main
          b: {url: "https://example.invalid/firmware", files: [a.yaml]}
          c: !include absent.yaml
          d: !include broken.yaml
          e: !include pipe.yaml
        script: !include_dir_list absent
        """,
        broken="key: 'hunter2\n",
    )
    assert places(file) == [("main.yaml", line, "unread") for line in range(2, 8)]
    assert "hunter2" not in run(file).output


def test_no_tag_runs_anything(tmp_path):
    made = tmp_path / "made"
    assert findings(write(tmp_path, f"a: !!python/object/apply:os.mkdir ['{made}']")) == []
    assert not made.exists()


def test_a_file_saved_on_windows_gives_the_same_findings(tmp_path):
    copy = tmp_path / LAB.name
    copy.write_text(LAB.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert places(copy) == places(LAB)


def test_stray_tabs_are_read_as_esphome_reads_them(tmp_path):
    copy = tmp_path / LAB.name
    copy.write_text(LAB.read_text().replace("}\n", "}\t\n").replace("name: ", "name:\t"))
    assert places(copy) == places(LAB)


def multiplying(line):
    return "".join(line.format(n=n, before=n - 1) for n in range(1, 40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "it has no sections"),
        ("é:\n\t- b", "main.yaml:2: this is not valid YAML: indent with spaces"),
        ("a: 1\n---\nb: 2", "expected a single document"),
        ("a: 1\na: 2", "main.yaml:2: this key is given twice"),
        ("a: \x07", "a character or directive that YAML forbids"),
        ("a: {{ b }}", "Quote any {braces}"),
        ("a: !include main.yaml", "refers to itself"),
        ("packages: [!include main.yaml]", "refers to itself"),
        ("a: &a {<<: *a}", "refers to itself"),
        ("substitutions: {a: x$b, b: y$a}", "refers to itself"),
        ("a: " + "[" * 200, "nested more than 150 levels"),
        ("- " * 1_000_000, "nested more than 150 levels"),
        ("#" * 2_100_000, "larger than 2,097,152 bytes"),
        ("a0: &a0 x\n" + multiplying("a{n}: &a{n} [*a{before}, *a{before}]\n"), "multiply"),
        (
            f"substitutions:\n a0: {'x' * 9999}\n" + multiplying(" a{n}: $a{before}$a{before}\n"),
            "multiply",
        ),
        ("substitutions:\n a0: x\n" + multiplying(" a{n}: [$a{before}, $a{before}]\n"), "50,000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_gets_its_cause(tmp_path, text, message):
    result = run(write(tmp_path, text))
    assert result.exit_code == 1 and message in result.output


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("a: [!include NEXT.yaml, !include NEXT.yaml]", "1,000,000 values"),
        ("<<: [&a !include {file: NEXT.yaml, vars: {a: b}}, *a]", "1,000,000 values"),
        ("packages: [!include NEXT.yaml, !include NEXT.yaml]", "1,000,000 values"),
        ("a: [!include NEXT.$end, !include NEXT.$end]", "10,000 includes"),
    ],
)
def test_includes_that_multiply_are_refused(tmp_path, text, limit):
    for number in range(30):
        (tmp_path / f"{number}.yaml").write_text(text.replace("NEXT", str(number + 1)))
    main = write(tmp_path, "substitutions: {end: yaml}\npackages: [!include 0.yaml]")
    result = run(main)
    assert result.exit_code == 1 and limit in result.output
    # Only an expansion would have got as far as an included file.
    assert (f"{main}:1:" in result.output) == ("$" not in text)


WORDS = st.sampled_from(
    [
        "a",
        "$a",
        "'${b}'",
        "~",
        "'\\0'",
        '"\\ud800"',
        "&x [a]",
        "*x",
        "<<",
        "main.yaml",
        "packages",
        "substitutions",
        "defaults",
        "file",
        "vars",
        "condition",
        "url",
        "id",
        "homeassistant.action",
        "homeassistant.event",
        "event",
        "data",
        "lambda",
        "switch",
        "esphome",
        "project",
        "name",
        "esphome.tab5_annonce",
        "part.yaml",
    ]
)
TAGS = st.sampled_from(
    ["", "", "", "", "!include ", "!include_dir_named ", "!extend ", "!remove ", "!lambda "]
)
VALUES = st.recursive(
    st.builds(str.__add__, TAGS, WORDS),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{' , '.join(items)} ]")
        | st.builds(
            lambda tag, pairs: f"{tag}{{{' , '.join(map(' : '.join, pairs.items()))} }}",
            TAGS,
            st.dictionaries(WORDS, inner, max_size=3),
        )
    ),
    max_leaves=10,
)
DOCUMENTS = st.dictionaries(WORDS, VALUES, max_size=4).map(
    lambda pairs: "\n".join(map(" : ".join, pairs.items()))
)


@settings(max_examples=150)
@given(DOCUMENTS | st.text(max_size=30), DOCUMENTS)
def test_any_text_gives_findings_or_a_message(text, part):
    with tempfile.TemporaryDirectory() as folder:
        result = run(write(Path(folder), text, part=part), "--profile", "tab5")
        assert result.exit_code == 1 and folder in result.output


WRAPPERS = st.lists(st.sampled_from(["list", "key", "merge", "include", "vars"]), max_size=6)


@settings(max_examples=60)
@given(WRAPPERS, st.integers(0, 5))
def test_a_call_is_found_at_its_line_however_it_is_wrapped(wrappers, blank_lines):
    files = {"call": "#\n" * blank_lines + CALL, "passed": "then: $steps"}
    text = "!include call.yaml"
    for number, wrapper in enumerate(wrappers):
        files[f"part{number}"] = text
        text = {
            "list": f"[{text} ]",
            "key": f"{{then: {text} }}",
            "merge": f"{{<<: {{then: {text} }}, id: a}}",
            "include": f"!include part{number}.yaml",
            "vars": f"!include {{file: passed.yaml, vars: {{steps: {text} }}}}",
        }[wrapper]
    with tempfile.TemporaryDirectory() as folder:
        file = write(Path(folder), f"script: {text}", **files)
        assert places(file) == [("call.yaml", blank_lines + 1, "action")]


@pytest.mark.parametrize(
    "hidden",
    [
        "external_components: [{source: components}]",
        "esphome: {includes: [sender.h]}",
        "esphome: {libraries: [Sender]}",
        "packages: {rest: github://someone/firmware/rest.yaml}",
        "on_boot: {homeassistant.event: {event: !lambda 'return name;'}}",
        "on_boot: {homeassistant.event: {event: \u201cesphome.tab5_voix_stop\u201d}}",
    ],
)
def test_what_was_not_read_is_never_a_clean_result_nor_a_reason_to_remove_a_route(tmp_path, hidden):
    file = write(tmp_path, hidden)
    kinds = {each["kind"] for each in findings(file, "--profile", "tab5")}
    assert kinds - {"model"} == {"unread"}
    assert "in the part that could be read" in run(file, "--profile", "tab5").output


def test_a_request_built_in_a_lambda_may_be_any_event_so_no_route_is_called_unused(tmp_path):
    code = "r.is_event = true; api::global_api_server->send_homeassistant_action(r);"
    file = write(tmp_path, f"on_boot: {{lambda: '{code}'}}")
    assert {each["kind"] for each in findings(file, "--profile", "tab5")} - {"model"} == {"action"}


def test_no_route_is_called_unused_beside_a_folder_of_custom_components(tmp_path):
    (tmp_path / "custom_components").mkdir()
    (found,) = findings(write(tmp_path, "panel:"), "--profile", "tab5")
    assert (found["kind"], "custom_components" in found["message"]) == ("unread", True)


@pytest.mark.parametrize(
    "event",
    [
        "event: \u201cesphome.tab5_voix_stop\u201d",
        "event: esphome.tab5_calendrier_jour, data: {date: \u20182027-02-14\u2019}",
    ],
)
def test_curly_quotes_in_an_event_are_named(tmp_path, event):
    file = write(tmp_path, f"on_boot: {{homeassistant.event: {{{event}}}}}")
    assert "Use straight quotes" in run(file, "--profile", "tab5").output


@pytest.mark.parametrize(
    "text",
    [
        "on_boot:\n  then:\n\xa0\xa0\xa0\xa0- homeassistant.event: {event: esphome.a}",
        "on_boot:\n  homeassistant.event:\xa0{event: esphome.a}",
        "on_boot:\n  - delay: 1s\n  -\xa0homeassistant.event: esphome.a",
    ],
)
def test_a_no_break_space_is_named(tmp_path, text):
    result = run(write(tmp_path, text))
    assert (result.exit_code, "no-break space" in result.output) == (1, True)
