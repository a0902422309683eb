"""`GET /v1/me/targets`: a caller's own targets, and nothing of any other."""

import pytest

from onceward import Observation, Point
from tests.core import heating
from tests.core.heating import HALL, HEAT, PROGRAM
from tests.support.memory import MemoryHome, target
from tests.support.web import serving

pytestmark = pytest.mark.anyio

GRANTS = f"""
[plugins.heating]
[[grants]]
who = "api:cleaner"
capability = "{HEAT}"
targets = ["{HALL}"]
arguments = {{ celsius = {{ min = 17, max = 30 }} }}
[[grants]]
who = "api:cleaner"
capability = "{PROGRAM}"
targets = ["{HALL}"]
arguments = {{ pin = "4931" }}
[[grants]]
who = "api:cleaner"
capability = "target.watch.v1"
targets = ["home/sensor.porch"]
[[grants]]
who = "api:other"
capability = "device.power.set.v1"
targets = ["home/light.attic"]
"""


@pytest.fixture
async def site(tmp_path):
    porch = target("sensor.porch", points=(Point(key="state", type="float64", unit="°C"),))
    home = MemoryHome(heating.thermostat(), porch, target("light.attic"))
    async with serving(tmp_path, GRANTS, plugins={"heating": heating}, home=home) as site:
        home.host.observe("climate.hall", heating.SEEN)
        home.host.observe("sensor.porch", Observation(available=True, observed_at_ms=1, state="4"))
        yield site


@pytest.mark.parametrize("role", ["caller", "kiosk", "admin"])
async def test_a_caller_of_any_role_sees_only_what_its_own_grants_give(site, role):
    answer = await (await site.client(role, "cleaner")).get("/v1/me/targets")
    hall, porch = answer.json()["targets"]
    assert (hall["target"], hall["title"], hall["state"]) == (HALL, "climate.hall", "heat")
    heat = hall["capabilities"][0]
    celsius = heat["arguments"]["properties"]["celsius"]
    assert (heat["id"], celsius["minimum"], celsius["maximum"]) == (HEAT, 17, 28)
    assert (porch["state"], porch["unit"]) == ("4", "°C")
    assert [each["takes_jobs"] for each in porch["capabilities"]] == [False]
    assert not any(each in answer.text for each in ("attic", "4931", "keyed:", "$ref"))
    assert (await site.admin.get("/v1/me/targets")).json() == {"targets": []}


async def test_a_viewer_is_offered_nothing_to_send(site):
    answer = await (await site.client("viewer", "cleaner")).get("/v1/me/targets")
    hall, porch = answer.json()["targets"]
    assert (hall["state"], hall["capabilities"], len(porch["capabilities"])) == ("heat", [], 1)


async def test_nothing_is_given_as_current_while_the_provider_is_away(site):
    site.home.host.set_status(False, "The link was cut.")
    answer = await (await site.client("caller", "cleaner")).get("/v1/me/targets")
    hall, _ = answer.json()["targets"]
    assert (hall["connected"], hall["state"]) == (False, None)
    assert hall["capabilities"][0]["inputs"][0]["value"] is None
