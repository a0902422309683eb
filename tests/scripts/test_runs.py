"""A run sends the approved steps, once, or nothing."""

import hashlib
import logging
from typing import Annotated

import anyio
import pytest
from msgspec import Meta

from onceward import Arguments, Binding, Capability, Operation, Refusal, Step, hookimpl
from tests.scripts.owner import (
    CODE,
    CODES,
    EXAMPLE,
    FAN,
    LAMP,
    PLUG,
    configure,
    opened,
    publish,
    sequence,
    set_code,
    stored_bytes,
)
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

ACCEPTED = "provider-accepted"
FROM_HELPER = "\"{{ states('input_text.guest_code') }}\""


def stages(run):
    return [step["stage"] for step in run["steps"]]


async def test_each_step_is_a_job_on_the_callers_behalf(owner, home):
    await owner.approve(EXAMPLE + f"  - {LAMP}\n", CODES, callers=["api:button"])
    run = await owner.run(client=await owner.site.client("caller", "button"))
    assert (run["stage"], run["physical_outcome"]) == (ACCEPTED, "unknown")
    assert [(s["caller"], s["on_behalf_of"], s["target"]) for s in run["steps"]] == [
        ("script:it", "api:button", "home/lock.node_2"),
        ("script:it", "api:button", "home/light.lamp"),
    ]
    assert [tuple(call) for call in home.calls] == [
        ("zwave_js.set_lock_usercode", "lock.node_2", {"code_slot": 3, "usercode": CODE}),
        ("light.turn_on", "light.lamp", {}),
    ]


async def test_a_runs_record_has_its_snapshot_and_its_lists_and_outlasts_the_approval(owner):
    digest = (await owner.approve(EXAMPLE, CODES))["snapshot_digest"]
    run = await owner.run("first")
    assert (run["caller_name"], run["snapshot_digest"]) == ("api:admin", digest)
    assert {key: each["size"] for key, each in run["allow_lists"].items()} == {"0.usercode": 2}
    (entry,) = await owner.host.history.entries("jobs", kinds=["script.started"])
    assert entry.details == {
        "job": "api:admin/run/it/first",
        **{key: run[key] for key in ("caller", "grant", "snapshot_digest", "allow_lists")},
    }
    await owner.approve(EXAMPLE, {"0.usercode": [CODE, "111111"]})
    assert (await owner.run())["allow_lists"] != run["allow_lists"]
    owner.save(sequence(LAMP))
    assert (await owner.run())["snapshot_digest"] is None
    assert await owner.run("first") == run


async def test_a_script_that_nobody_approved_says_so(owner):
    owner.save(sequence(LAMP))
    for name in ("it", "script.announce"):
        run = await owner.run(name=name)
        assert run["failure_code"] == "CAPABILITY_DENIED"
        assert run["detail"].startswith("It is not approved for api:admin.")


async def test_a_dry_run_warns_of_what_would_stop_the_run_and_sends_nothing(owner, home):
    async def warnings():
        job = {"caller": "api:admin", "capability": "script.run.v1", "target": "scripts/it"}
        return (await owner.admin.post("/v1/dry-runs", json=job)).json()["warnings"]

    await owner.approve(EXAMPLE, CODES)
    assert await warnings() == []
    home.set_state("input_text.guest_code", "111111")
    assert await warnings() == ["The template 0.usercode gave a value that is not on its list."]
    await owner.admin.delete("/v1/scripts/it/approval")
    assert await warnings() == []  # The dry run itself is refused.
    await owner.approve(EXAMPLE, CODES)
    (owner.folder / "scripts/it.yaml").unlink()
    assert await warnings() == ["The script has been deleted or renamed."]
    assert home.calls == []


async def test_a_callers_credential_runs_its_script_and_does_nothing_else(owner, home):
    await owner.approve(sequence(LAMP), callers=["api:button"])
    await owner.approve(sequence(PLUG), name="other")
    button, viewer = await owner.site.client("caller", "button"), await owner.site.client("viewer")
    assert await owner.result(name="other", client=button) == "CAPABILITY_DENIED"
    assert await owner.result() == "CAPABILITY_DENIED"  # The admin is not among its callers.
    job = {"job_id": "1", "capability": "device.power.set.v1", "target": "home/light.lamp"}
    answer = await button.post("/v1/jobs", json=job | {"arguments": {"value": True}})
    assert answer.json()["failure_code"] == "CAPABILITY_DENIED"
    for method, path, allowed in (
        ("GET", "/v1/scripts", [viewer]),
        ("GET", "/v1/scripts/it", [viewer]),
        ("GET", "/v1/scripts/it/read-back", []),
        ("POST", "/v1/scripts/it/approval", []),
        ("DELETE", "/v1/scripts/it/approval", []),
        ("POST", "/v1/scripts/it/runs", [button]),
        ("GET", "/scripts/it", [viewer]),
        ("POST", "/scripts/it/approve", []),
        ("POST", "/scripts/it/revoke", []),
        ("POST", "/scripts/it/read-back", []),
    ):
        for client in (button, viewer):
            status = (await client.request(method, path)).status_code
            assert (status == 403) == (client not in allowed), (method, path, status)
        assert (await owner.site.anonymous.request(method, path)).status_code in (303, 401)
    assert home.calls == []


async def test_caller_data_causes_no_call(owner, home):
    await owner.approve(EXAMPLE, CODES)
    for more in ({"usercode": "720416"}, {"data": {"code_slot": 1}}, {"variables": {}}):
        answer = await owner.admin.post("/v1/scripts/it/runs", json={"run_id": "1", **more})
        assert answer.status_code == 400
    job = {"job_id": "1", "capability": "script.run.v1", "target": "scripts/it"}
    answer = await owner.admin.post("/v1/jobs", json=job | {"arguments": {"code_slot": 1}})
    assert answer.json()["failure_code"] == "INVALID_ARGUMENTS"
    assert home.calls == []


async def test_a_denied_template_stops_the_run_before_any_step_and_spends_nothing(owner, home):
    await owner.approve(sequence(LAMP, set_code(FROM_HELPER)), {"1.usercode": [CODE]}, max_uses=1)
    for unlisted in ("49381", "111111", "", "unknown", f"'{CODE}'", f'"{CODE}"'):
        home.set_state("input_text.guest_code", unlisted)
        run = await owner.run()
        assert (run["stage"], run["failure_code"]) == ("edge-rejected", "ARGUMENT_DENIED")
        (entry,) = await owner.host.history.entries("jobs", limit=1)
        assert entry.details["code"] == "ARGUMENT_DENIED"
    assert home.calls == []
    home.set_state("input_text.guest_code", CODE)
    assert await owner.result() == ACCEPTED


async def test_a_template_that_fails_denies_the_run_and_leaves_the_approval(owner, home):
    await owner.approve(sequence(LAMP, publish("'{{ 1 / 0 }}'")), {"1.payload": ["1"]})
    assert (await owner.result(), await owner.state()) == ("TEMPLATE_FAILED", "approved")
    assert home.calls == []


async def test_each_template_has_its_own_list_and_is_rendered_before_the_first_step(owner, home):
    async def change_the_helper(_):
        home.set_state("input_text.guest_code", "b")

    text = sequence(publish(FROM_HELPER), publish(FROM_HELPER))
    home.set_state("input_text.guest_code", "a")
    await owner.approve(text, {"0.payload": ["a"], "1.payload": ["b"]})
    assert await owner.result() == "ARGUMENT_DENIED"
    await owner.approve(text, {"0.payload": ["a", "b"], "1.payload": ["a", "b"]})
    home.on_call = change_the_helper
    assert await owner.result() == ACCEPTED
    assert [call.data["payload"] for call in home.calls] == ["a", "a"]


async def test_types_count_and_what_is_sent_is_the_listed_value(owner, home):
    for listed, rendered, sent in (
        (1, "True", None),
        (1, "true", None),
        (True, "1", None),
        ("true", "True", None),
        (16, "0x10", None),
        ("on", "ON", None),
        (1, "1", "1"),
        (True, "True", "true"),
        ({"b": 1, "a": "x"}, "{'b': 1, 'a': 'x'}", '{"a":"x","b":1}'),
        ({"b": 1, "a": None}, '{"b": 1, "a": null}', '{"a":null,"b":1}'),
        ("{{ 1 + 1 }}", "{{ 1 + 1 }}", "{{ 1 + 1 }}"),
    ):
        home.calls.clear()
        home.set_state("input_text.guest_code", rendered)
        await owner.approve(sequence(publish(FROM_HELPER)), {"0.payload": [listed]})
        assert await owner.result() == (ACCEPTED if sent else "ARGUMENT_DENIED")
        expected = [{"topic": "out", "payload": sent, "qos": 0, "retain": False}] if sent else []
        assert [call.data for call in home.calls] == expected


async def test_a_repeated_run_id_returns_the_stored_result(config, home):
    results = []

    async def run():
        results.append(await owner.run("same"))

    async with opened(config) as owner:
        await owner.approve(sequence(LAMP, PLUG))
        async with anyio.create_task_group() as tasks:
            for _ in range(5):
                tasks.start_soon(run)
    async with opened(config) as owner:
        owner.save(sequence(FAN))
        await run()
    assert stages(results[0]) == [ACCEPTED] * 2
    assert results == [results[0]] * 6
    assert len(home.calls) == 2


async def test_the_first_step_that_is_not_accepted_stops_the_run(owner, home):
    await owner.approve(sequence(LAMP, PLUG, FAN))
    provider = owner.host.providers["home"]
    home.set_state("switch.plug", "unavailable")
    await until(lambda: not provider.observation(provider.find("switch.plug")).available)
    run = await owner.run()
    assert (run["stage"], run["failure_code"]) == ("unknown", "SCRIPT_INCOMPLETE")
    assert stages(run) == [ACCEPTED, "edge-rejected"]

    home.fault = "cut"
    run = await owner.run()
    assert (run["stage"], stages(run)) == ("unknown", ["unknown"])
    assert [call.entity_id for call in home.calls] == ["light.lamp"] * 2
    assert (await owner.show())["approval"]["used"] == 2


async def test_revoking_stops_a_run_between_its_steps(owner, home):
    await owner.approve(sequence(LAMP, PLUG))
    home.on_call = lambda _: owner.admin.delete("/v1/scripts/it/approval")
    assert stages(await owner.run()) == [ACCEPTED, "edge-rejected"]
    assert len(home.calls) == 1


async def test_no_code_and_no_unkeyed_hash_of_one_is_kept_or_shown(config, home, caplog):
    caplog.set_level(logging.DEBUG, "onceward")
    # Ten digits, so that none turns up in a hash by chance.
    literal, in_template, edited = "4938170011", "8152630022", "9071520033"
    listed, unlisted = "0493810044", "3625140055"
    home.set_state("input_text.guest_code", listed)
    text = f"alias: Code {literal}\n" + sequence(
        set_code(f'"{literal}"') + f"\n    alias: Set {literal}",
        set_code(f"\"{{{{ '{in_template}' }}}}\"", slot=4),
        set_code(FROM_HELPER, slot=5),
        publish(f'\'{{"pin_code": "{literal}"}}\''),
    )
    async with opened(config) as owner:
        seen = [await owner.approve(text, {"1.usercode": [in_template], "2.usercode": [listed]})]
        seen.append(await owner.run())
        assert home.lock.codes == {3: literal, 4: in_template, 5: listed}
        home.fault = "error"  # Its message repeats the call's data.
        seen.append(await owner.run())
        home.set_state("input_text.guest_code", unlisted)
        seen.append(await owner.run())
        owner.save(text.replace(literal, edited).replace(in_template, edited))
        for path in ("/v1/scripts", "/scripts", "/scripts/it", "/metrics"):
            seen.append((await owner.admin.get(path)).raise_for_status().text)
        seen.append(await owner.host.findings())
        everything = stored_bytes(owner.folder)
    everything += stored_bytes(owner.folder) + (repr(seen) + caplog.text).encode()
    for code in (literal, in_template, edited, unlisted, listed):
        for form in (code.encode(), f'"{code}"'.encode()):
            digest = hashlib.sha256(form)
            assert form not in everything
            assert digest.digest() not in everything
            assert digest.hexdigest().encode() not in everything


async def test_the_digest_of_a_script_with_a_code_cannot_be_computed_elsewhere(tmp_path, home):
    digests = []
    for name in ("one", "other"):
        (folder := tmp_path / name).mkdir()
        async with opened(configure(folder, home.adapter_table(folder))) as owner:
            owner.save(sequence(set_code('"493817"')))
            digests.append((await owner.show())["snapshot_digest"])
    assert digests[0] != digests[1]


async def test_a_read_back_is_an_observation_apart_from_the_receipt(owner, home):
    async def observed():
        return [each["observed"] for each in (await owner.admin.get(path)).json()]

    path = "/v1/scripts/it/read-back"
    await owner.approve(EXAMPLE, CODES)
    home.lock.obeys = False
    assert (await owner.result(), await observed()) == (ACCEPTED, ["empty"])
    home.lock.obeys = True
    assert (await owner.result(), await observed()) == (ACCEPTED, ["match"])
    home.lock.masks = True
    assert await observed() == ["masked"]

    clear = "{action: zwave_js.clear_lock_usercode, target: {entity_id: lock.node_2}"
    await owner.approve(sequence(clear + ", data: {code_slot: 3}}"))
    assert (await owner.result(), await observed()) == (ACCEPTED, ["empty"])


class Position(Arguments, frozen=True):
    position: Annotated[int, Meta(ge=0, le=100)]


class Covers:
    """A third party's capability that declares itself a step."""

    onceward_api = 1

    def __init__(self, version=1):
        self.id = f"cover.position.set.v{version}"

    @hookimpl
    def register_capabilities(self):
        step = Step(action="cover.set_cover_position", templated=("position",))
        about = {"summary": "Move a cover.", "threats": "It moves.", "kinds": ("cover",)}
        return [Capability(id=self.id, arguments=Position, steps=(step,), **about)]

    @hookimpl
    def register_bindings(self):
        action = "cover.set_cover_position"
        return [
            Binding(
                capability=self.id,
                adapter="homeassistant",
                operations=(action,),
                translate=lambda given, _: Operation(action, {"position": given.position}),
            )
        ]


async def test_a_third_partys_capability_is_a_step_and_its_version_is_approved(tmp_path, home):
    config = configure(tmp_path, home.adapter_table(tmp_path), "[plugins.covers]")
    step = "{action: cover.set_cover_position, target: {entity_id: cover.blind}"
    async with opened(config, plugins={"covers": Covers()}) as owner:
        owner.save(sequence(step + ", data: {position: '{{ 25 * 2 }}'}}"))
        typed = {"callers": ["api:admin"], "allowed": {"0.position": ["0", "50"]}}
        typed["snapshot_digest"] = (await owner.show())["snapshot_digest"]
        await owner.host.ask("scripts.approve", object, name="it", typed=typed)
        assert (await owner.show())["approval"]["allowed"] == {"0.position": [0, 50]}
        assert await owner.result() == ACCEPTED
    async with opened(config, plugins={"covers": Covers(version=2)}) as owner:
        assert await owner.result() == "SCRIPT_PAUSED"
    assert [call.data for call in home.calls] == [{"position": 50}]


async def test_a_policy_against_a_later_step_stops_the_run_before_its_first(owner, home):
    def no_plugs(plan):
        if plan.target.name == "switch.plug":
            raise Refusal("POLICY_DENIED", "Not at night.")

    owner.host.add_policy(no_plugs)
    script = await owner.approve(sequence(LAMP, PLUG))
    assert script["detail"].endswith("step 1 would be refused now: Not at night.")
    run = await owner.run()
    assert (run["stage"], run["detail"]) == ("edge-rejected", "Step 1: Not at night.")
    assert home.calls == []


async def test_a_short_payload_is_taken_out_of_a_refusal_without_garbling_it(owner):
    def refuse(plan):
        if plan.target.name == "@mqtt":
            raise Refusal("POLICY_DENIED", "Only the console sends 'on'.")

    owner.host.add_policy(refuse)
    await owner.approve(sequence(publish("on")))
    assert (await owner.run())["detail"] == "Step 0: Only the console sends '(secret)'."


async def test_an_approval_that_asks_needs_one_yes_for_a_whole_run(owner, home):
    await owner.approve(sequence(LAMP, PLUG), ask=True)
    asked = (await owner.run())["consent"]
    yes = await owner.host.consents.decide(asked, allow=True, by="api:admin")
    assert (yes.sentence, home.calls) == ("run it", [])
    assert [await owner.result(), await owner.result()] == [ACCEPTED, "CONSENT_REQUIRED"]
    assert len(home.calls) == 2


async def test_a_yes_does_not_outlast_the_steps_that_it_was_given_for(owner, home):
    await owner.approve(sequence(LAMP), ask=True)
    await owner.host.consents.decide((await owner.run())["consent"], allow=True, by="api:admin")
    await owner.approve(sequence(PLUG), ask=True)
    assert (await owner.result(), home.calls) == ("CONSENT_REQUIRED", [])
