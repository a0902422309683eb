"""Each everyday capability on real Home Assistant, from every kind of caller.

Effects are counted where they arrive: in the entities of tests/capabilities/lab.
"""

import itertools
import json
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, NamedTuple

import pytest
from websockets.asyncio.client import connect

from tests.cloudlink.schemas import checked_cloud
from tests.core.rig import grant
from tests.events.rig import device_table, receipts
from tests.scripts.owner import configure, opened, sequence
from tests.support.esphome_device import Device
from tests.support.waiting import until

pytestmark = [pytest.mark.interop, pytest.mark.anyio]

HEAT, POSITION, ENTRY = "climate.temperature.set.v1", "cover.position.set.v1", "entry.state.set.v1"
DIM, LOCK, PRESS = "light.brightness.set.v1", "lock.state.set.v1", "button.press.v1"
ACCEPTED = "provider-accepted"


class Case(NamedTuple):
    capability: str
    entity: str
    arguments: dict
    action: str
    data: dict
    effect: Any


CASES = [
    Case(DIM, "light.dimmer", {"percent": 40}, "turn_on", {"brightness_pct": 40}, 102),
    Case(
        "fan.speed.set.v1", "fan.ceiling", {"percent": 66}, "set_percentage", {"percentage": 66}, 66
    ),
    Case(HEAT, "climate.hall", {"celsius": 20}, "set_temperature", {"temperature": 20}, 20),
    Case(POSITION, "cover.blind", {"position": 30}, "set_cover_position", {"position": 30}, 30),
    Case(POSITION, "cover.curtain", {"position": 100}, "open_cover", {}, "open"),
    Case(
        "media.volume.set.v1",
        "media_player.tv",
        {"percent": 29},
        "volume_set",
        {"volume_level": 0.29},
        0.29,
    ),
    Case("media.playback.set.v1", "media_player.tv", {"playing": True}, "media_play", {}, "play"),
    Case(PRESS, "button.chime", {}, "press", {}, "press"),
    Case(LOCK, "lock.front", {"locked": False}, "unlock", {}, "unlock"),
    Case(ENTRY, "cover.garage", {"open": True}, "open_cover", {}, "open"),
]
IN_FAHRENHEIT = [CASES[2]._replace(data={"temperature": 68})]


class Home:
    _ids = itertools.count()

    def __init__(self, lab, owner):
        self.lab, self.owner = lab, owner
        self._counted = 0
        self.effects()

    def effects(self):
        """Since it was last asked."""
        found = self.lab.api.get("/states/everyday.effects").json()["attributes"]["all"]
        new, self._counted = found[self._counted :], len(found)
        return new

    def traits(self, entity):
        return self.owner.host.providers["home"].find(entity).traits

    def is_known_to(self, cloud, entity):
        """An offer is void if the Cloud has yet to hear of a point that the entity has gained."""
        found = self.owner.host.find_target(f"home/{entity}")
        values = found.provider.observation(found.target).values
        return values.items() <= cloud.state(found.name).items()

    async def send(self, capability, entity, arguments):
        job = {"capability": capability, "target": f"home/{entity}", "arguments": arguments}
        answer = await self.owner.admin.post(
            "/v1/jobs", json={"job_id": f"{next(self._ids)}", **job}
        )
        return answer.json()["failure_code"] or answer.json()["stage"]

    async def inputs(self, capability, entity):
        targets = (await self.owner.admin.get("/v1/me/targets")).json()["targets"]
        (target,) = (each for each in targets if each["target"] == f"home/{entity}")
        return next(each["inputs"] for each in target["capabilities"] if each["id"] == capability)


@asynccontextmanager
async def gateway(lab, folder, text):
    (folder / "ha.token").write_text(lab.token)
    table = f'[adapters.home]\ntype = "homeassistant"\nurl = "{lab.url}"\ntoken_file = "ha.token"\n'
    async with opened(configure(folder, table, "[plugins.entry]\n" + text)) as owner:
        yield Home(lab, owner)


async def command(lab, **message):
    async with connect(lab.url.replace("http", "ws") + "/api/websocket", proxy=None) as socket:
        await socket.recv()
        for each in ({"type": "auth", "access_token": lab.token}, {"id": 1, **message}):
            await socket.send(json.dumps(each))
            answer = json.loads(await socket.recv())
    assert answer["success"], answer


@pytest.fixture
async def use_units(lab):
    async def use(system):
        await command(lab, type="config/core/update", unit_system=system)

    yield use
    await use("metric")


def granted(pairs, who="api:admin", more=""):
    return "".join(
        grant(f"home/{pair[1]}", capability=pair[0], who=who, more=more) for pair in pairs
    )


def route(number, case):
    arguments = ", ".join(f"{key} = {json.dumps(value)}" for key, value in case.arguments.items())
    return (
        f'[plugins.events.devices.porch.routes.case_{number}]\ncapability = "{case.capability}"\n'
        f'target = "home/{case.entity}"\narguments = {{ {arguments} }}\n'
    )


def step(case):
    action = f"{case.entity.partition('.')[0]}.{case.action}"
    return json.dumps({"action": action, "target": {"entity_id": case.entity}, "data": case.data})


@pytest.mark.parametrize(("units", "cases"), [("metric", CASES), ("us_customary", IN_FAHRENHEIT)])
async def test_each_works_from_the_api_a_script_an_event_and_an_offer(
    lab, tmp_path, use_units, units, cases
):
    await use_units(units)
    expected = [[case.entity, case.effect] for case in cases]
    async with Device() as porch, checked_cloud(lab.broker_url) as cloud:
        enrolled = cloud.enrol()
        text = (
            enrolled.table(tmp_path, offer_capabilities=sorted({case.capability for case in cases}))
            + device_table("porch", porch.port)
            + "".join(itertools.starmap(route, enumerate(cases)))
            + granted(cases)
            + granted(cases, "cloud:user-homeowner")
        )
        async with gateway(lab, tmp_path, text) as home:
            await until(lambda: porch.listeners)
            for number in range(len(cases)):
                porch.send_event(f"esphome.case_{number}")
                assert (await receipts(home.owner.host, number + 1))[-1].stage == ACCEPTED
            assert home.effects() == expected

            for case in cases:
                assert await home.send(*case[:3]) == ACCEPTED
                inputs = await home.inputs(*case[:2])
                shown = {each["argument"]: each["value"] for each in inputs}
                # The curtain reports no position.
                assert shown == case.arguments or case.entity == "cover.curtain"
            assert home.effects() == expected

            await home.owner.approve(sequence(*map(step, cases)))
            assert await home.owner.result() == ACCEPTED
            assert home.effects() == expected

            for capability, entity, arguments, *_ in cases:
                await enrolled.ready(f"home/{entity}")
                await until(partial(home.is_known_to, enrolled, entity))
                offer = enrolled.action(capability, f"home/{entity}", arguments)
                assert (await enrolled.run(offer)).stage == ACCEPTED
            assert home.effects() == expected


async def test_limits_and_grants_hold_in_celsius_when_the_household_changes_to_fahrenheit(
    lab, tmp_path, use_units
):
    hall = (HEAT, "climate.hall")
    async with gateway(lab, tmp_path, granted([hall], more="arguments.celsius.min = 17.2")) as home:
        assert await home.send(*hall, {"celsius": 29}) == "INVALID_ARGUMENTS"
        await home.owner.approve(sequence(step(CASES[2])))
        await use_units("us_customary")
        await until(lambda: home.traits("climate.hall").limit("temperature").unit == "°F")
        # Its `temperature: 20` now means something else, which nobody approved.
        assert await home.owner.result() == "SCRIPT_PAUSED"
        assert await home.send(*hall, {"celsius": 17.2}) == ACCEPTED
        await until(lambda: home.traits("climate.hall").limit("temperature").max == 82)
        (stepper,) = await home.inputs(*hall)
        assert (stepper["min"], stepper["max"], stepper["value"]) == (17.2, 27.77, 17.22)
        assert await home.send(*hall, {"celsius": 27.77}) == ACCEPTED
        assert await home.send(*hall, {"celsius": 27.8}) == "INVALID_ARGUMENTS"
        assert home.effects() == [["climate.hall", 17.2], ["climate.hall", 27.778]]


async def test_what_would_be_dropped_or_open_a_way_in_is_never_sent(lab, tmp_path):
    flows = "/config/config_entries/flow"
    flow = lab.api.post(flows, json={"handler": "switch_as_x"}).json()["flow_id"]
    wrapping = {"entity_id": "switch.plug", "target_domain": "cover"}
    lab.api.post(f"{flows}/{flow}", json=wrapping).raise_for_status()
    await until(lambda: lab.state("cover.plug"))
    half, wide = {"position": 50}, {"position": 100}
    refused = [
        (DIM, "light.plain", {"percent": 40}, "CAPABILITY_UNSUPPORTED"),
        (POSITION, "cover.curtain", half, "INVALID_ARGUMENTS"),
        *(
            (POSITION, f"cover.{name}", wide, "CAPABILITY_DENIED")
            for name in ("garage", "unclassed", "both", "plug")
        ),
        (ENTRY, "cover.blind", {"open": True}, "CAPABILITY_DENIED"),
        (ENTRY, "cover.doors", {"open": True}, "CAPABILITY_DENIED"),
        (LOCK, "lock.all", {"locked": False}, "CAPABILITY_DENIED"),
        (PRESS, "button.restart", {}, "TARGET_EXCLUDED"),
    ]
    shade = (POSITION, "cover.shade")
    async with gateway(lab, tmp_path, granted([*refused, shade])) as home:
        assert [await home.send(*each[:3]) for each in refused] == [each[3] for each in refused]
        assert await home.send(*shade, half) == ACCEPTED
        await command(
            lab, type="config/entity_registry/update", entity_id="cover.shade", device_class="gate"
        )
        await until(lambda: home.traits("cover.shade").device_class == "gate")
        assert await home.send(*shade, wide) == "CAPABILITY_DENIED"
        assert home.effects() == [["cover.shade", 50]]
    assert lab.state("switch.plug") == "off"
