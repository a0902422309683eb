"""What `doctor` says of grants that nobody can use, and `targets` of what it leaves out."""

import json

import pytest

from tests.console.heated import file_grant, heated
from tests.core.heating import HALL, HEAT
from tests.http.everything import everything
from tests.http.samples import run_command

pytestmark = pytest.mark.anyio

POWER, LAMP = "device.power.set.v1", "home/light.lamp"
# 4 January 2100 is a Monday.
MONDAY = 'starts_at = "2100-01-04 08:00"\nends_at = "2100-01-04 20:00"\n'


async def warnings(site):
    found = await site.host.findings()
    return [f"{each.subject}: {each.detail}" for each in found if each.subject != "files"]


@pytest.mark.parametrize(
    ("grant", "words"),
    [
        (("pass:guest", POWER, LAMP), "A pass allows only what it holds"),
        (("device:porch", POWER, LAMP, "[plugins.events]"), "only what its event routes say"),
        (("apu:admin", POWER, LAMP), "no running plugin takes jobs from apu:"),
        (("api:a/b", POWER, LAMP), "No credential can have this name"),
        (("api:a", HEAT, LAMP), "takes no such job"),
        (("api:a", HEAT, HALL, "arguments = { celsius = { min = 29 } }"), "between 7 and 28 °C"),
        (("api:a", HEAT, HALL, "arguments = { celsius = [5, 30] }"), "between 7 and 28 °C"),
        (("api:a", POWER, LAMP, MONDAY + 'hours = "tue"'), "do not come round"),
    ],
)
async def test_a_grant_that_nobody_can_use_is_named(tmp_path, grant, words):
    async with heated(tmp_path, file_grant(*grant)) as site:
        assert any(words in each for each in await warnings(site)), await warnings(site)


async def test_so_is_one_that_only_an_approval_could_give_or_that_no_offer_carries(tmp_path):
    async with everything(tmp_path) as site:
        with (tmp_path / "gateway.toml").open("a") as config:
            config.write(file_grant("script:lamp", POWER, LAMP))
            config.write(file_grant("api:a", "script.run.v1", "scripts/lamp"))
            config.write(file_grant("cloud:a", "cover.position.set.v1", "home/cover.blind"))
        await site.host.ask("reload", object)
        said = "\n".join(await warnings(site))
        assert "only what its approval says" in said and "script.run.v1 does nothing" in said
        assert said.count("not listed in `offer_capabilities`") == 1


async def test_a_grant_that_can_be_used_at_all_is_not(tmp_path):
    grants = (
        file_grant("api:a", HEAT, HALL, "arguments = { celsius = { min = 28 } }"),
        file_grant("api:a", HEAT, HALL, "arguments = { celsius = [5, 20] }"),
        file_grant("api:a", POWER, LAMP, MONDAY + 'hours = "sun 22:00-08:01"'),
        file_grant("api:a", "target.watch.v1", "home/sensor.porch"),
        file_grant("pass:old", POWER, LAMP, 'ends_at = "2001-01-01"'),
    )
    async with heated(tmp_path, "".join(grants)) as site:
        assert await warnings(site) == []


async def test_one_made_in_the_console_is_named_at_once_and_until_it_is_revoked(tmp_path):
    body = {"who": "pass:guest", "capability": POWER, "targets": [LAMP]}
    async with heated(tmp_path) as site:
        added = (await site.admin.post("/v1/grants", json=body)).json()
        assert added["warnings"] == await warnings(site) != []
        await site.admin.delete(f"/v1/grants/{added['id']}")
        assert await warnings(site) == []


async def test_targets_counts_what_it_leaves_out_and_a_sensor_can_be_found_and_granted(tmp_path):
    async with heated(tmp_path) as site:
        listed = await run_command(tmp_path, "targets")
        assert "sensor.porch" not in listed.stdout
        assert "1, of which 1 can be watched" in listed.stderr
        left_out = await run_command(tmp_path, "targets", "--left-out", "--json")
        (sensor,) = json.loads(left_out.stdout)
        assert (sensor["target"], sensor["capabilities"]) == (
            "home/sensor.porch",
            ["target.watch.v1"],
        )
        assert sensor["reason"] in (await run_command(tmp_path, "targets", "--left-out")).stdout
        assert 'value="target.watch.v1"' in (await site.admin.get("/grants/new")).text
        form = await site.admin.get("/grants/new?capability=target.watch.v1")
        assert 'value="home/sensor.porch"' in form.text
