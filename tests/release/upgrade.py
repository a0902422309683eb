"""What a household did with 0.1 still holds after an upgrade. `make upgrade` runs this file."""

import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import anyio
import pytest

from tests.release.test_stored_data import lost
from tests.release.upgrading import POWER, household
from tests.release.write_data_folder import PHOTO
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.timeout(600)]

ACCEPTED, LAMP, LOCK = "provider-accepted", "home/light.lamp", "lock.node_2"
SENTENCES = ("text", "detail", "warning")
ANSWERS = (
    "/v1/passes",
    "/v1/scripts/guest_code",
    "/v1/timeline?limit=200",
    "/identity/people",
    "/identity/visits",
)


@pytest.fixture
async def house(lab, tmp_path):
    async with household(lab, tmp_path) as made:
        yield made


async def answers(house):
    """Without sentences, and with the renamed switch under one name, since 0.2 gives today's."""
    found = {path: await house.get(path) for path in ANSWERS} | {
        "jobs": json.loads(await house.command("jobs", "--json", "--limit", "200")),
        "tokens": json.loads(await house.command("tokens", "list", "--json")),
    }
    return json.loads(
        json.dumps(found).replace("switch.plug", "switch.kettle"),
        object_pairs_hook=lambda pairs: {key: each for key, each in pairs if key not in SENTENCES},
    )


def in_lock(house, slot):
    path, lock = "/services/zwave_js/get_lock_usercode?return_response", {"entity_id": LOCK}
    slots = house.home.lab.api.post(path, json=lock).json()["service_response"][LOCK]
    return slots[str(slot)]["usercode"] if slots[str(slot)]["in_use"] else None


async def hand_out(house):
    """Tokens, a console's grant, an approval, a person and two passes. A token and a pass end."""
    had = SimpleNamespace()
    had.tablet, had.panel, had.sitter, had.cleaner, had.revoked = [
        await house.command("tokens", "create", name)
        for name in ("tablet", "panel", "sitter", "cleaner", "gone")
    ]
    await house.command("tokens", "revoke", "gone")
    form = {"who": "api:panel", "capability": POWER, "targets": "home/switch.plug"}
    assert (await house.request("POST", "/grants", data=form)).status_code == 303

    digest = (await house.get("/v1/scripts/guest_code"))["snapshot_digest"]
    terms = ("--caller", "api:tablet", "--allow", "0.usercode=1234", "--digest", digest)
    await house.command("scripts", "approve", "guest_code", *terms)

    await house.home.set_state("device_tracker.pble_phone", "home")
    photo = (await house.request("POST", "/identity/register/photo", content=PHOTO)).json()
    person = await house.post("/identity/register", name="A resident", photo_id=photo["photo_id"])
    had.person = f"/identity/people/{person['person_id']}"
    await house.post(f"{had.person}/device-grants", entity_id="switch.plug")
    had.resident = (await house.post(f"{had.person}/credentials"))["token"]

    order = {
        "ends_at": str(datetime.now(UTC).date() + timedelta(days=7)),
        "targets": ["home/switch.plug"],
    }
    had.ended = await house.post("/v1/passes", name="A past guest", **order)
    await house.post(f"/v1/passes/{had.ended['id']}/revocation")
    had.live = await house.post("/v1/passes", name="A guest", locks=[f"home/{LOCK}"], **order)
    await house.code_is(had.live, "set")
    return had


async def live_with_the_old_version(house):
    had = await hand_out(house)
    for entity_id in ("light.lamp", "fan.fan", "switch.plug"):
        assert await house.job(had.tablet, entity_id, entity_id) == ACCEPTED
    # Their grants are counted. At the rename, the sitter's is spent and the cleaner has a use left.
    for token in (had.sitter, had.cleaner):
        assert await house.job(token, "plug", "switch.plug") == ACCEPTED
    await house.home.rename("switch.plug", "switch.kettle")

    async def rename_is_known():
        return "switch.kettle" in await house.command("targets")

    await until(rename_is_known)
    await check_that_all_works(house, had, "old")

    # The Cloud does not hear of this job, so its receipt is still owed at the upgrade.
    async def receipt_waits():
        return json.loads(await house.command("cloudlink", "status", "--json"))["pending_receipts"]

    house.cloud.relay = lambda topic, _, carry: "/up/" in topic or carry()
    had.offer = house.seen.power(LAMP, False)
    house.seen.send(had.offer)
    await until(lambda: house.home.lab.state("light.lamp") == "off")
    await until(receipt_waits)
    return had


async def press(house, issued, press_id):
    body = {"secret": issued["link"].partition("#")[2], "press_id": press_id}
    answer = await house.request(
        "POST", "/guest/presses", None, json=body | {"switch": 0, "on": True}
    )
    return answer.json().get("stage") == ACCEPTED


async def run_script(house, had, run_id):
    return (await house.post("/v1/scripts/guest_code/runs", had.tablet, run_id=run_id))["stage"]


async def check_that_all_works(house, had, new_id):
    """Both versions must pass this."""
    async with house.causing():
        assert await house.job(had.tablet, "light.lamp", "light.lamp") == ACCEPTED  # A repeat.
        assert await house.job(had.tablet, f"{new_id}-lamp", "light.lamp") == "GRANT_USED_UP"
        assert await house.job(had.sitter, f"{new_id}-kettle", "switch.kettle") == "GRANT_USED_UP"
        assert (await house.request("GET", "/v1/jobs/any", had.revoked)).status_code == 401
        assert not await press(house, had.ended, f"{new_id}-press")
    async with house.causing(*[("switch.turn_on", "switch.kettle")] * 4):
        for token in (had.tablet, had.panel, had.resident):
            assert await house.job(token, f"{new_id}-kettle", "switch.kettle") == ACCEPTED
        assert await press(house, had.live, f"{new_id}-press")
    async with house.causing(("cover.set_cover_position", "cover.blind")):
        assert await house.job(had.tablet, f"{new_id}-blind", "cover.blind") == ACCEPTED
    async with house.causing(("zwave_js.set_lock_usercode", LOCK)):
        assert [await run_script(house, had, run) for run in (new_id, "old")] == [ACCEPTED] * 2
    async with house.causing(("light.turn_on", "light.lamp")):
        with anyio.fail_after(30):
            assert (await house.seen.run(house.seen.power(LAMP, True))).stage == ACCEPTED
    await house.code_is(had.live, "set")
    assert in_lock(house, 8) == had.live["code"]
    assert (await house.request("GET", f"{had.person}/photo")).content == PHOTO


async def check_one_use_is_left(house, token, action, entity_id):
    async with house.causing((action, entity_id)):
        last = [await house.job(token, each, entity_id) for each in ("second", "third")]
        assert last == [ACCEPTED, "GRANT_USED_UP"]


async def check_the_audit(house, key):
    """Each version verifies what either exported, and the old entries are still the same."""
    await house.command("audit", "export", "new.jsonl")
    old, new = [
        (house.folder / f"{each}.jsonl").read_text().splitlines() for each in ("old", "new")
    ]
    assert set(old[:-1]) < set(new)
    (house.folder / "cut.jsonl").write_text("".join(f"{line}\n" for line in old[1:]))
    for house.version in ("old", "new"):
        for name, status in (("old", 0), ("new", 0), ("cut", 1)):
            await house.command("audit", "verify", f"{name}.jsonl", f"--key={key}", status=status)


@pytest.mark.parametrize("killed", [False, True], ids=["stopped", "killed"])
async def test_all_still_works_after_an_upgrade_and_after_restoring_an_old_backup(house, killed):
    async with house.running(killed):
        had = await live_with_the_old_version(house)
        before = await answers(house)
        await house.command("audit", "export", "old.jsonl")
        await house.command("backup", "old.zip")
        key = await house.command("audit", "key")

    async def slots_are_read():
        locks = (await house.get("/v1/passes"))["locks"]
        return locks and all(each["state"] != "unread" for each in locks[0]["slots"])

    house.version = "new"
    house.cloud.relay = lambda _topic, _payload, carry: carry()
    await house.command("check")
    calls = len(await house.home.effects())
    async with house.running():
        with anyio.fail_after(30):
            assert (await house.seen.receipt(had.offer)).stage == ACCEPTED
        house.seen.send(had.offer)
        await until(slots_are_read)
        assert lost(before, await answers(house)) == []
        await house.command("doctor")
        assert len(await house.home.effects()) == calls, "the upgrade itself acts on nothing"
        await check_that_all_works(house, had, "upgraded")
        await check_one_use_is_left(house, had.tablet, "fan.turn_on", "fan.fan")
        await check_one_use_is_left(house, had.cleaner, "switch.turn_on", "switch.kettle")
        await check_the_audit(house, key)

    await house.command("restore", "old.zip")
    async with house.running():
        assert not await press(house, had.live, "suspended-press")
        await house.command("confirm", "--yes")
        await check_that_all_works(house, had, "restored")
        await check_one_use_is_left(house, had.cleaner, "switch.turn_on", "switch.kettle")
        await house.post(f"/v1/passes/{had.live['id']}/revocation")
        await house.code_is(had.live, "removed")
        assert in_lock(house, 8) is None


async def test_the_way_back_is_the_old_version_and_what_it_saved(house):
    async with house.running():
        token = await house.command("tokens", "create", "tablet")
        assert await house.job(token, "first", "light.lamp") == ACCEPTED
    await house.command("backup", "old.zip")
    house.version = "new"
    async with house.running():
        pass

    house.version = "old"
    assert "newer" in await house.command("run", status=1)
    await house.command("restore", "old.zip")
    async with house.running():
        await house.command("confirm", "--yes")
        assert await house.job(token, "second", "light.lamp") == "GRANT_USED_UP"
        assert await house.job(token, "third", "fan.fan") == ACCEPTED


async def test_a_time_that_is_now_refused_is_named_and_the_old_version_still_starts(house):
    def end_at(written):
        text = re.sub('ends_at = ".*"', f'ends_at = "{written}"', house.config.read_text())
        house.config.write_text(text)

    end_at("2999-01-31 18:00-05:00")
    async with house.running():
        token = await house.command("tokens", "create", "tablet")
        assert await house.job(token, "first", "fan.fan") == ACCEPTED

    house.version = "new"
    for command in ("check", "run"):
        said = await house.command(command, status=1)
        assert "grants[1].ends_at" in said and "T18:00-05:00" in said
    house.version = "old"
    async with house.running():
        assert await house.job(token, "second", "fan.fan") == ACCEPTED

    house.version = "new"
    end_at("2999-01-31T18:00-05:00")
    async with house.running():
        assert await house.job(token, "third", "fan.fan") == "GRANT_USED_UP"
