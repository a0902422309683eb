"""What a pass can hold, and that a guest or a manager reaches nothing else."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.console.heated import heated
from tests.core import heating
from tests.http.samples import run_command
from tests.passes.household import HOUR_MS, LAMP, LOCK, secret_of
from tests.scripts.owner import PLUG, Owner, sequence
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

HALL, DIMMER = "home/climate.hall", "home/light.dimmer"
HEAT, DIM, UNLOCK = "climate.temperature.set.v1", "light.brightness.set.v1", "lock.state.set.v1"
WARMTH = {"capability": HEAT, "targets": [HALL], "arguments": {"celsius": {"min": 17, "max": 22}}}
SHOWS_NOTHING = ("@mqtt", "@events", "input_text.guest_code", "select.door_pin")
AGENCY = f'[plugins.passes.managers.agency]\ntargets = ["{LAMP}", "{LOCK}"]\nlocks = ["{LOCK}"]\n'


@pytest.fixture
async def house(household):
    household.home.add_everyday_devices()
    (household.folder / "scripts").mkdir()
    scripts = '[plugins.scripts]\nadapter = "home"\nfolder = "scripts"\n'
    household.configure(extra=f"[plugins.entry]\n{scripts}{AGENCY}")
    async with household.running():
        yield household


async def test_a_guest_dims_and_heats_within_a_range_and_reaches_nothing_else(house):
    grants = [WARMTH, {"targets": [DIMMER, LOCK]}]
    issued = await house.issue(targets=[], locks=[], grants=grants, note="Wi-Fi:\r\n<b>flat</b>")
    seen = (await house.visit(issued)).json()
    may = {each["title"]: [one["id"] for one in each["capabilities"]] for each in seen["targets"]}
    assert sorted(may.values()) == [[HEAT], ["device.power.set.v1", DIM], ["target.watch.v1"]]
    assert seen["note"] == "Wi-Fi:\n<b>flat</b>"
    assert (await house.use(issued, DIM, DIMMER, percent=40))["stage"] == "provider-accepted"
    assert (await house.use(issued, HEAT, HALL, celsius=22))["stage"] == "provider-accepted"
    assert "between 17 and 22" in (await house.use(issued, HEAT, HALL, celsius=23))["detail"]
    for capability, target in ((UNLOCK, LOCK), ("device.power.set.v1", LAMP)):
        assert (await house.use(issued, capability, target))["failure_code"] == "TARGET_NOT_FOUND"
    assert [call.entity_id for call in house.home.calls] == ["light.dimmer", "climate.hall"]


async def test_a_switch_in_a_pass_is_only_a_switch(house):
    issued = await house.issue(targets=[DIMMER], locks=[])
    assert (await house.use(issued, DIM, DIMMER, percent=4))["failure_code"] == "TARGET_NOT_FOUND"


async def test_unlocking_asks_by_default_and_only_its_guest_reads_the_answer(house):
    issued = await house.issue(locks=[], grants=[{"capability": UNLOCK, "targets": [LOCK]}])
    other = await house.issue("Bo", locks=[])
    consent = (await house.use(issued, UNLOCK, LOCK, locked=False))["consent"]
    assert house.home.calls == []
    await house.admin.post(f"/v1/consents/{consent}/decision", json={"allow": True})
    assert (await house.as_guest(other, "consent", consent=consent)).status_code == 404
    assert (await house.as_guest(issued, "consent", consent=consent)).json() == {"state": "allowed"}
    await house.use(issued, UNLOCK, LOCK, locked=False)
    assert [call.action for call in house.home.calls] == ["lock.unlock"]


async def test_no_pass_takes_a_secret_and_none_unlocks_without_entry(household):
    async with household.running() as house:
        for capability, cause in (
            (UNLOCK, "plugins.entry"),
            ("zwave_js.set_lock_usercode.v1", "secret"),
        ):
            answer = await house.order(grants=[{"capability": capability, "targets": [LOCK]}])
            assert (answer.status_code, cause in answer.json()["detail"]) == (400, True)


async def test_a_code_is_set_although_a_plugin_of_the_pass_is_gone(household):
    household.configure(extra="[plugins.entry]\n")
    only_locking = {"capability": UNLOCK, "targets": [LOCK], "arguments": {"locked": True}}
    async with household.running() as house:
        issued = await house.issue(starts=1, ends=5, grants=[only_locking])
    house.configure()
    house.offset_ms += 2 * HOUR_MS
    async with household.running():
        await house.code_is(issued, state="set")


async def test_a_guest_runs_a_script_only_while_it_is_approved_without_a_count(house):
    owner, wish = Owner(house.folder, house.admin), {"grants": [{"targets": ["scripts/it"]}]}
    await owner.approve(sequence(PLUG))
    issued = await house.issue(locks=[], **wish)
    run = next(each["capability"] for each in issued["grants"] if each["target"] == "scripts/it")
    assert (await house.use(issued, run, "scripts/it"))["stage"] == "provider-accepted"
    await owner.approve(max_uses=1)
    assert (await house.use(issued, run, "scripts/it"))["stage"] == "edge-rejected"
    assert house.home.count("switch.turn_on") == 1


async def test_a_manager_reaches_only_its_list_and_its_own_passes(house):
    owners = await house.issue("Wilhelmina")
    admin, house.admin = house.admin, await house.site.client("pass-manager", "agency")
    own = await house.issue()
    assert "Wilhelmina" not in (await house.order()).json()["detail"]
    for beyond in (
        {"targets": [DIMMER]},
        {"targets": ["home/light.none"]},
        {"grants": [{"capability": UNLOCK, "targets": [LOCK]}]},
    ):
        for answer in (await house.order(locks=[], **beyond), await house.change(own, **beyond)):
            assert answer.json()["failure_code"] == "PASS_NOT_ALLOWED"
    listed = (await house.admin.get("/v1/passes")).json()
    assert ([each["id"] for each in listed["passes"]], listed["locks"]) == ([own["id"]], [])
    for action in ("showing", "code", "revocation", "retry"):
        assert (await house.do(owners, action)).status_code == 404
    assert (await house.do(own, "showing")).json()["code"] == own["code"]
    await admin.patch(f"/v1/passes/{own['id']}", json={"targets": [DIMMER]})
    assert (await house.do(own, "extension", ends_at=house.at(9))).status_code == 422
    assert not [each for each in await house.host.findings() if "agency" in repr(each)]

    house.home.rename("light.lamp", "light.old")
    house.home.add("light.lamp")
    await until(lambda: {"light.old", "light.lamp"} <= house.host.providers["home"].targets.keys())
    assert (await house.order(locks=[])).json()["failure_code"] == "PASS_NOT_ALLOWED"
    house.admin = await house.site.client("pass-manager", "unlisted")
    assert (await house.order(locks=[])).json()["failure_code"] == "PASS_NOT_ALLOWED"


async def test_the_commands_take_a_pass_from_its_making_to_its_end(house):
    async def passes(*words):
        result = await run_command(house.folder, "passes", *words)
        assert result.exit_code == 0, result.output
        return result.stdout

    terms = ("--ends-at", house.at(2), "--lock", LOCK, "--allow", f"{HEAT} {HALL} celsius=17..22")
    issued = json.loads(await passes("create", "Ana", *terms, "--json"))
    assert "between 17 and 22" in await passes("change", issued["id"], "--name", "Anna")
    assert issued["code"] in await passes("show", issued["id"])
    assert issued["code"] not in await passes("replace-code", issued["id"])
    assert "Anna" in await passes("list")
    assert "is revoked" in await passes("revoke", issued["id"])


async def test_a_strangers_capability_keeps_to_a_range_that_was_typed_in_fahrenheit(tmp_path):
    async with heated(tmp_path, unit="°F") as site:
        hall = site.host.find_target(HALL).identity
        key, end = f"{heating.HEAT} {hall}", datetime.now(UTC).date() + timedelta(days=3)
        form = {"name": "Ana", "ends_at": str(end), "devices": hall, "uses": key}
        await site.admin.post("/passes", data=form | {f"{key} max celsius": "68"})
        (made,) = (await site.admin.get("/v1/passes")).json()["passes"]
        assert "68 °F" in made["grants"][0]["sentence"]
        shown = await site.admin.post(f"/v1/passes/{made['id']}/showing", json={})
        job = {"secret": secret_of(shown.json()), "capability": heating.HEAT, "target": hall}
        for celsius, code in ((20, None), (21, "ARGUMENT_DENIED")):
            job |= {"job_id": f"job-{celsius:06}", "arguments": {"celsius": celsius}}
            answer = await site.anonymous.post("/guest/jobs", json=job)
            assert answer.json()["failure_code"] == code


@pytest.mark.parametrize(
    "path", ["/passes/new", "/grants/new?capability=target.watch.v1", "/assistants"]
)
async def test_no_form_offers_a_guest_an_event_or_anyone_sight_of_what_shows_nothing(
    household, path
):
    household.home.add("sensor.porch", "unknown")
    household.home.add("select.door_pin", "4711", {"options": ["4711", "0815"]}, category="config")
    household.configure(extra="[plugins.mcp]\n")
    async with household.running() as house:
        form = (await house.admin.get(path)).text
    assert "home/sensor.porch" in form and LAMP in form
    assert [name for name in SHOWS_NOTHING if name in form] == []


async def test_what_the_form_does_not_offer_is_still_taken_and_the_form_keeps_it(house):
    ring = {"event": ["onceward_ring"], "device": ["hall"]}
    event = {"capability": "event.fire.v1", "targets": ["home/@events"], "arguments": ring}
    issued = await house.issue(
        locks=[], grants=[event, {"targets": ["home/input_text.guest_code"]}]
    )
    form = (await house.admin.get(f"/passes/{issued['id']}/change")).text
    assert "May still fire the event “onceward_ring”" in form and "May still see " in form
    assert form.count('name="kept"') == 2


async def test_ticking_a_script_with_nothing_beneath_it_is_refused_since_it_shows_nothing(house):
    await Owner(house.folder, house.admin).approve(sequence(PLUG))
    script = house.host.find_target("scripts/it").identity
    form = {"name": "Ana", "ends_at": house.at(2), "devices": script}
    assert "Tick something under it." in (await house.admin.post("/passes", data=form)).text
