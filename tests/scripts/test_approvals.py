"""An approval is for one snapshot. Any change pauses it, and only a new approval revives it."""

import time

import pytest

from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from tests.scripts.owner import (
    CODE,
    CODES,
    EXAMPLE,
    LAMP,
    PLUG,
    configure,
    opened,
    publish,
    sequence,
    set_code,
)
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

ACCEPTED = "provider-accepted"
BEFORE = sequence(LAMP, set_code('"493817"'), publish("'{{ 1 }}'"))
ONE = {"2.payload": ["1"]}


async def changes(host, kind):
    return await host.history.entries("changes", kinds=[kind])


async def test_nothing_runs_before_it_is_approved_or_after_it_is_revoked(owner, home):
    owner.save(sequence(LAMP))
    assert [each["state"] for each in (await owner.admin.get("/v1/scripts")).json()] == [
        "unapproved",
        "unapproved",  # Home Assistant's own script.announce.
    ]
    assert await owner.result() == "CAPABILITY_DENIED"
    approval = (await owner.approve())["approval"]
    assert (approval["approver"], approval["callers"]) == ("api:admin", ["api:admin"])
    assert (await owner.admin.delete("/v1/scripts/it/approval")).status_code == 204
    assert (await owner.state(), await owner.result()) == ("revoked", "CAPABILITY_DENIED")
    assert home.calls == []
    assert len(await changes(owner.host, "script.revoked")) == 1


async def test_an_approval_must_quote_the_digest_of_the_script_as_it_is(owner):
    owner.save(sequence(LAMP))
    seen = (await owner.show())["snapshot_digest"]
    owner.save(sequence(PLUG))
    answer = await owner.try_approving(snapshot_digest=seen)
    assert (answer.status_code, answer.json()["failure_code"]) == (409, "SNAPSHOT_CONFLICT")
    assert await owner.state() == "unapproved"


async def test_every_kind_of_change_pauses_and_changing_back_does_not_revive(owner, home):
    for edited in (
        BEFORE.replace("code_slot: 3", "code_slot: 4"),
        BEFORE.replace("493817", "493818"),
        BEFORE.replace("{{ 1 }}", "{{ 2 - 1 }}"),
        BEFORE.replace("'{{ 1 }}'", "'1'"),
        BEFORE.replace("topic: out", "topic: out\n      retain: true"),
        BEFORE.replace("light.turn_on", "light.turn_off"),
        BEFORE.replace("light.lamp", "light.missing"),
        sequence(set_code('"493817"'), LAMP, publish("'{{ 1 }}'")),
        sequence(LAMP, set_code('"493817"')),
        BEFORE + f"  - {PLUG}\n",
        BEFORE + "  - delay: 1\n",
    ):
        await owner.approve(BEFORE, ONE)
        owner.save(edited)
        assert await owner.result() == "SCRIPT_PAUSED", edited
        assert {"+", "-"} & {line["mark"] for line in (await owner.show())["diff"]}
        owner.save(BEFORE)
        assert (await owner.state(), await owner.result()) == ("paused", "SCRIPT_PAUSED")
    assert home.calls == []
    await owner.approve(BEFORE, ONE)
    assert await owner.result() == ACCEPTED


async def test_comments_formatting_and_labels_are_no_change(owner):
    await owner.approve(BEFORE, ONE)
    owner.save(
        """
        # Reworded.
        alias: Another name
        mode: queued
        sequence:
        - alias: The lamp
          target:
            entity_id: [light.lamp]
          service: "light.turn_on"
          data: {}
        - {action: zwave_js.set_lock_usercode, target: {entity_id: lock.node_2},
           data: {usercode: '493817', code_slot: 3}}
        - action: mqtt.publish
          data:
            qos: 0
            topic: out
            payload: >
              {{ 1 }}
        """
    )
    assert (await owner.state(), await owner.result()) == ("approved", ACCEPTED)


async def test_the_diff_shows_what_changed_but_no_secret(owner):
    await owner.approve(BEFORE, ONE)
    owner.save(BEFORE.replace("code_slot: 3", "code_slot: 4").replace("493817", "720416"))
    diff = [line["mark"] + line["text"] for line in (await owner.show())["diff"]]
    assert [line for line in diff if not line.startswith(" ")] == [
        "-  code_slot: 3",
        "-  usercode: (secret)",
        "+  code_slot: 4",
        "+  usercode: (secret)",
    ]


async def test_the_diff_keeps_the_steps_beside_one_that_cannot_be_approved(owner):
    async def changed(text):
        owner.save(text)
        diff = (await owner.show())["diff"]
        return [line["mark"] + line["text"] for line in diff if line["mark"] != " "]

    await owner.approve(sequence(LAMP))
    assert await changed(sequence("delay: 1", LAMP)) == ["+delay (cannot be approved)"]
    assert await changed(sequence(LAMP, "action: notify.me")) == ["+notify.me (cannot be approved)"]
    assert await changed("fields: {a: {}}\n" + sequence(LAMP)) == ["+fields (cannot be approved)"]
    assert await changed(sequence(LAMP) + "[") == []


async def test_only_a_secret_that_has_changed_is_warned_of(owner):
    await owner.approve(sequence(publish("a", "one"), publish("b", "two")))
    owner.save(sequence(LAMP, publish("a", "one"), publish("a", "two")))
    (warning,) = (await owner.show())["warnings"]
    assert warning.startswith("The payload of step 2 is not the one that was approved.")


async def test_an_accent_that_only_looks_the_same_is_warned_of_and_sent_as_written(owner, home):
    (warning,) = (await owner.approve(sequence(publish("x", "ku\u0308che"))))["warnings"]
    assert warning.startswith("The topic of step 0 has an accent stored apart")
    await owner.run()
    assert home.calls[0].data["topic"] == "ku\u0308che"


async def test_a_disabled_step_is_left_out_and_enabling_it_pauses(owner, home):
    await owner.approve(sequence(LAMP, PLUG[:-1] + ", enabled: false}"))
    assert await owner.result() == ACCEPTED
    owner.save(sequence(LAMP, PLUG[:-1] + ", enabled: true}"))
    assert await owner.result() == "SCRIPT_PAUSED"
    assert [call.entity_id for call in home.calls] == ["light.lamp"]


async def test_a_change_pauses_unasked_and_is_audited_reported_and_remembered(config, home):
    async with opened(config) as owner:
        await owner.approve(sequence(LAMP))
        owner.save(sequence(PLUG))
        await until(lambda: changes(owner.host, "script.paused"))
        owner.save(sequence(LAMP))
        (finding,) = [each for each in await owner.host.findings() if "script" in each.subject]
        assert (finding.subject, "paused" in finding.detail) == ("scripts/it", True)
    async with opened(config) as owner:
        assert await owner.result() == "SCRIPT_PAUSED"
        await until(lambda: owner.host.gauges()["scripts_paused_approvals"] == 1)


async def test_a_deleted_file_pauses_and_revoking_it_forgets_it(owner):
    await owner.approve(sequence(LAMP))
    (owner.folder / "scripts/it.yaml").unlink()
    assert await owner.result() == "SCRIPT_PAUSED"
    await owner.admin.delete("/v1/scripts/it/approval")
    assert (await owner.admin.get("/v1/scripts/it")).status_code == 404
    assert await owner.host.read(lambda tx: owner.host.grants.all(tx, "approval:")) == []


async def test_another_device_under_the_old_name_pauses_but_a_rename_does_not(owner, home):
    targets = lambda: owner.host.providers["home"].targets  # noqa: E731
    await owner.approve(sequence(LAMP))
    home.rename("light.lamp", "light.reading")
    await until(lambda: "light.reading" in targets() and "light.lamp" not in targets())
    assert (await owner.state(), await owner.result()) == ("unavailable", "TARGET_NOT_FOUND")
    owner.save(sequence(LAMP.replace("light.lamp", "light.reading")))
    assert await owner.result() == ACCEPTED

    home.rename("light.reading", "light.old")
    newcomer = home.add("light.reading")
    await until(lambda: getattr(targets().get("light.reading"), "id", None) == newcomer)
    assert await owner.result() == "SCRIPT_PAUSED"
    assert [call.entity_id for call in home.calls] == ["light.reading"]


async def test_a_new_member_of_a_group_pauses_until_it_is_approved(owner, home):
    def members():
        return getattr(owner.host.providers["home"].find("light.all"), "members", ())

    home.add("light.other")
    home.add("light.all", "off", {"entity_id": ["light.lamp"]}, platform="group")
    await until(members)
    await owner.approve(sequence(LAMP.replace("light.lamp", "light.all")))
    home.set_state("light.all", "off", entity_id=["light.lamp", "light.other"])
    await until(lambda: len(members()) == 2)
    assert await owner.result() == "SCRIPT_PAUSED"
    await owner.approve()
    assert await owner.result() == ACCEPTED


async def test_an_outage_is_no_change(owner, home):
    await owner.approve(None, {"0.payload": [CODE]}, "script.announce")
    await home.stop()
    await until(lambda: not owner.host.providers["home"].ready)
    assert await owner.state("script.announce") == "unavailable"
    assert await owner.result(name="script.announce") == "PROVIDER_UNAVAILABLE"
    await home.start()
    await until(lambda: owner.host.providers["home"].ready)
    assert await owner.result(name="script.announce") == ACCEPTED

    home.set_script("announce", {"sequence": [{"action": "mqtt.publish", "data": {"topic": "b"}}]})
    assert await owner.result(name="script.announce") == "SCRIPT_PAUSED"
    assert [call.data["topic"] for call in home.calls] == ["lab/out"]


async def test_what_a_target_rules_out_is_ineligible(owner, home):
    home.add("lock.other", "locked", platform="template")
    home.add("switch.restart", category="config")
    home.add("switch.addon", platform="hassio")
    home.add("switch.loose", registered=False)
    await until(lambda: "switch.loose" in owner.host.providers["home"].targets)
    entity = "sequence[1].target.entity_id"
    topic = ("sequence[1].data.topic", 5)
    for step, place, cause in (
        (set_code('"1234"').replace("node_2", "other"), (entity, 4), "Z-Wave JS"),
        (PLUG.replace("plug", "restart"), (entity, 3), "config switch"),
        (PLUG.replace("plug", "addon"), (entity, 3), "excluded"),
        (PLUG.replace("plug", "loose"), (entity, 3), "no stable id"),
        (publish("'{{ 1 }}'", "homeassistant/switch/x/config"), topic, "discovery"),
        (publish("x", "a/+"), topic, "one exact topic"),
    ):
        owner.save(sequence(LAMP, step))
        script = await owner.show()
        assert script["state"] == "ineligible"
        assert (script["problem"]["path"], script["problem"]["line"]) == place
        assert cause in script["problem"]["detail"]
        assert (await owner.try_approving()).json()["failure_code"] == "SCRIPT_INELIGIBLE"
    owner.save(EXAMPLE.replace("node_2", "other"))
    assert "Z-Wave JS" in (await owner.try_approving(allowed=CODES)).json()["detail"]


async def test_each_template_needs_one_list_of_values_that_could_be_sent(owner):
    owner.save(sequence(set_code("'{{ 1 }}'"), publish("'{{ 1 }}'")))
    good = {"0.usercode": ["0123"], "1.payload": ["x"]}
    deep = [[[[[[[[[1]]]]]]]]]
    for wrong, cause in (
        ({"0.usercode": []}, "1 to 32"),
        ({"0.usercode": [f"{n:04}" for n in range(33)]}, "1 to 32"),
        ({"0.usercode": ["493817", "493817"]}, "twice"),
        ({"0.usercode": [493817]}, "quotes"),
        ({"0.usercode": ["٠١٢٣"]}, "quotes"),
        ({"0.usercode": ["493817x"]}, "4 to 10"),
        ({"0.code_slot": [3]}, "no such template"),
        ({"493817": ["1"]}, "no such template"),
        ({"0.usercode": [""]}, "4 to 10"),
        ({"1.payload": [{"a": "x" * 257}]}, "at most 256"),
        ({"1.payload": [deep]}, "8 levels"),
        ({"1.payload": [["x" * 256] * 9]}, "2,048"),
        ({"1.payload": [2**60]}, "finite JSON"),
    ):
        answer = await owner.try_approving(allowed=good | wrong)
        assert (answer.status_code, cause in answer.text) == (400, True), answer.text
        assert "493817" not in answer.text
    for terms in (
        {"allowed": {}},
        {"callers": []},
        {"callers": ["admin"]},
        {"callers": ["api:*"]},
        {"callers": ["script:it"]},
        {"ends_at_ms": 1},
    ):
        assert (await owner.try_approving(**{"allowed": good} | terms)).status_code == 400
    assert await owner.state() == "unapproved"
    await owner.approve(allowed=good | {"1.payload": deep})


async def test_an_approval_keeps_to_its_start_its_end_and_its_count(config, home):
    now_ms = time.time_ns() // 10**6
    async with opened(config, wall_ms=lambda: now_ms) as owner:
        window = {"starts_at_ms": now_ms + 1000, "ends_at_ms": now_ms + 2000}
        await owner.approve(sequence(LAMP, PLUG), max_uses=2, **window)
        assert (await owner.state(), await owner.result()) == ("scheduled", "GRANT_NOT_STARTED")
        now_ms += 1000
        assert [await owner.result(run_id) for run_id in "aab"] == [ACCEPTED] * 3
        assert (await owner.state(), await owner.result()) == ("used-up", "GRANT_USED_UP")
        now_ms += 1000
        assert (await owner.state(), await owner.result()) == ("ended", "GRANT_ENDED")
    assert len(home.calls) == 4


async def test_a_restored_approval_is_suspended_until_it_is_confirmed(config, home, tmp_path):
    async with opened(config) as owner:
        await owner.approve(EXAMPLE, CODES)
    back_up(tmp_path / "data", tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "data", time.time_ns() // 10**6)
    async with opened(config) as owner:
        assert (await owner.state(), await owner.result()) == ("suspended", "GRANT_SUSPENDED")
        await owner.host.ask("restore.confirm", object)
        assert await owner.result() == ACCEPTED
    assert home.lock.codes == {3: CODE}


async def test_a_reload_moves_the_folder_and_the_approval_holds_for_the_same_steps(owner, config):
    await owner.approve(sequence(LAMP))
    await owner.approve(sequence(LAMP), name="other")
    (owner.folder / "moved").mkdir()
    (owner.folder / "moved/it.yaml").write_text(sequence(LAMP))
    (owner.folder / "moved/other.yaml").write_text(sequence(PLUG))
    config.write_text(config.read_text().replace('folder = "scripts"', 'folder = "moved"'))
    await owner.host.ask("reload", object)
    assert len(await changes(owner.host, "script.paused")) == 1
    assert (await owner.result(), await owner.result(name="other")) == (ACCEPTED, "SCRIPT_PAUSED")


async def test_no_other_grant_gets_round_an_approval(tmp_path, home):
    grant = """
        [[grants]]
        who = "api:admin"
        capability = "script.run.v1"
        targets = ["scripts/it"]
    """
    async with opened(configure(tmp_path, home.adapter_table(tmp_path), grant)) as owner:
        await owner.approve(sequence(LAMP), callers=["api:other"])
        assert await owner.result() == "CAPABILITY_DENIED"
    assert home.calls == []


async def test_a_diagnosis_names_files_that_cannot_be_used(owner):
    owner.save(sequence("delay: 1"))
    owner.save(sequence(LAMP), "two words")
    found = await owner.host.ask("findings", list[dict], probe=True)
    details = {each["subject"]: each["detail"] for each in found}
    assert details["scripts/it"].startswith("sequence[0].delay, line 2")
    assert "two words.yaml" in details["scripts"]


async def test_a_new_credential_is_told_of_its_names_approvals(owner):
    await owner.approve(sequence(LAMP), callers=["api:button"], max_uses=2)
    issued = await owner.host.ask("tokens.issue", dict, name="button")
    (line,) = issued["already_allowed"]
    assert line.startswith("run scripts/it (")
    assert "2 of 2 uses left" in line
