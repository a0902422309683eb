"""Grants made by the API, the commands and the form, and how each of those shows them."""

import json

import pytest
from msgspec.structs import replace

from tests.console.heated import file_grant, heated
from tests.console.test_pages import POWER, code_of, stored, text_of
from tests.core.heating import HALL, HEAT, PROGRAM
from tests.http.samples import run_command
from tests.support.memory import target
from tests.support.web import serving, write_config

pytestmark = pytest.mark.anyio

LAMP = "home/light.lamp"
ONCE = {"who": "api:admin", "capability": POWER, "targets": [LAMP], "max_uses": 1}
HEATING = {"who": "api:admin", "capability": HEAT, "targets": [HALL]}
SCRIPTED = {"x-onceward-form": "1"}


async def heat(site, job_id, celsius):
    return await code_of(site, job_id, capability=HEAT, target=HALL, arguments={"celsius": celsius})


async def test_the_api_makes_lists_and_revokes_a_grant_and_each_is_safe_to_repeat(tmp_path):
    body = HEATING | {"arguments": {"celsius": {"min": 17, "max": 22}}, "hours": ["Daily"]}
    async with heated(tmp_path) as site:
        first, again = [await site.admin.post("/v1/grants", json=body) for _ in range(2)]
        assert (first.status_code, again.status_code) == (201, 200)
        (listed,) = (await site.admin.get("/v1/grants")).json()["grants"]
        assert listed["id"] == first.json()["id"] == again.json()["id"]
        assert listed["grants"][0]["sentence"] == "set Hall to between 17 and 22 °C"
        assert [await heat(site, "1", 22), await heat(site, "2", 23)] == [None, "ARGUMENT_DENIED"]
        for _ in range(2):
            answer = await site.admin.delete(f"/v1/grants/{listed['id']}")
            assert answer.json()["state"] == "revoked"
        assert await heat(site, "3", 20) == "CAPABILITY_DENIED"
        changes = await site.host.history.entries("changes", mentioning=listed["id"])
        assert [each.kind for each in changes] == ["grant.revoked", "target.pinned", "grant.stored"]


async def test_a_named_grant_gives_no_second_use_and_never_changes_its_terms(tmp_path):
    body = ONCE | {"name": "parcel"}
    async with serving(tmp_path) as site:
        await site.admin.post("/v1/grants", json=body)
        assert await code_of(site, "1") is None
        assert (await site.admin.post("/v1/grants", json=body)).json()["state"] == "used-up"
        assert await code_of(site, "2") == "GRANT_USED_UP"
        assert (await site.admin.post("/v1/grants", json=body | {"max_uses": 2})).status_code == 409
        await site.admin.delete("/v1/grants/console:parcel")
        assert "was revoked" in (await site.admin.post("/v1/grants", json=body)).text


@pytest.mark.parametrize(
    "changes",
    [{"max_use": 1}, {"hours": []}, {"hours": ""}, {"ends_at": ""}, {"arguments": {"value": []}}],
)
async def test_a_mistyped_limit_never_becomes_no_limit(tmp_path, changes):
    async with serving(tmp_path) as site:
        assert (await site.admin.post("/v1/grants", json=ONCE | changes)).status_code == 400
        assert await stored(site) == []


async def test_a_secret_is_compared_on_a_repeat_and_never_shown(tmp_path):
    words = ("grants", "add", "api:admin", PROGRAM, HALL, "--value", "pin=-")
    async with heated(tmp_path) as site:
        added = [
            await run_command(tmp_path, *words, input=pin) for pin in ("0493\r\n", "0493", "7712")
        ]
        assert added[0].stdout == added[1].stdout != added[2].stdout
        job = {"capability": PROGRAM, "target": HALL, "arguments": {"mode": "eco", "pin": "0493"}}
        assert await code_of(site, "1", **job) is None
        shown = (await site.admin.get("/v1/grants")).text
        assert '"pin":["(secret)"]' in shown
        shown += (await run_command(tmp_path, "grants", "list")).output + added[0].output
        assert '0493"' not in shown and "0493”" not in shown and "keyed:" not in shown
        assert (await run_command(tmp_path, *words, input="\n")).exit_code == 2


async def test_the_commands_work_on_a_stopped_gateway(tmp_path):
    config = write_config(tmp_path)
    adapter = '"homeassistant"\nurl = "http://127.0.0.1:9"\ntoken_file = "admin.token"'
    config.write_text(config.read_text().replace('"memory"', adapter))
    words = ("api:cleaner", "climate.temperature.set.v1", HALL, "--range", "celsius=17..22")
    added = await run_command(
        tmp_path, "grants", "add", *words, "--hours", "tue 10:00-12:00", "--ask"
    )
    assert "No credential has that name" in added.stderr and "is not known now" in added.stderr
    table = (await run_command(tmp_path, "grants", "list")).stdout
    assert "between 17 and 22 °C, asking first" in table and "Tue 10:00\u201312:00" in table
    await run_command(tmp_path, "grants", "revoke", added.stdout.strip())
    assert json.loads((await run_command(tmp_path, "grants", "list", "--json")).stdout) == []
    (ended,) = json.loads(
        (await run_command(tmp_path, "grants", "list", "--ended", "--json")).stdout
    )
    assert ended["grants"][0]["arguments"] == {"celsius": {"min": 17, "max": 22}}


async def test_the_form_takes_a_range_in_the_households_unit_and_rows_of_hours(tmp_path):
    form = HEATING | {"min.celsius": "62", "max.celsius": "70", "unit.celsius": "°F"}
    hours = {"days.0:mon": "mon", "days.0:tue": "tue", "from.0": "22:00", "to.0": "06:00"}
    hours |= {"days.1:sun": "sun", "from.1": "", "to.1": "", "from.2": ""}
    async with heated(tmp_path, unit="°F") as site:
        assert "Lowest (°F)" in await text_of(site.admin, f"/grants/new?capability={HEAT}")
        for more, words in (({"days.0": "tue"}, "a start and an end"), ({"to.0": "12:00"}, "days")):
            half = {"from.0": "10:00"} | more
            answer = await site.admin.post("/grants", data=form | half, headers=SCRIPTED)
            assert words in answer.json()["detail"]
        answer = await site.admin.post("/grants", data=form | hours, headers=SCRIPTED)
        assert answer.status_code == 204, answer.text
        (made,) = await stored(site)
        allowed = made.grants[0].ranges["celsius"]
        assert (allowed.min, allowed.max) == (16.67, 21.11)
        page = await text_of(site.admin, "/grants")
        assert "Set Hall to between 62 and 70 °F" in page
        assert "Only Mon, Tue 22:00\u201306:00 and Sun" in page


async def test_a_strangers_job_reads_as_its_own_sentence_on_every_page(tmp_path):
    async with heated(tmp_path, file_grant("api:admin", HEAT, HALL), unit="°F") as site:
        assert await heat(site, "1", 21.11) is None
        assert "Set Hall to 70 °F" in await text_of(site.admin, "/jobs")
        assert "api:admin asked to set Hall to 70 °F." in await text_of(site.admin, "/timeline")
        trial = HEATING | {"target": HALL, "argument.celsius": "68", "unit.celsius": "°F"}
        tried = (await site.admin.post("/grants/try", data=trial)).text
        assert "asks to set Hall to 68 °F" in tried and "It would be allowed" in tried


async def test_the_form_starts_by_asking_only_where_the_capability_says_so(tmp_path):
    async with serving(tmp_path, "[plugins.entry]\n") as site:
        for capability, is_ticked in (("lock.state.set.v1", True), (POWER, False)):
            page = await site.admin.get("/grants/new", params={"capability": capability})
            assert ('name="ask" value="true" checked' in page.text) == is_ticked
        await site.admin.post("/grants", data=ONCE | {"ask": "true"})
        assert await code_of(site, "1") == "CONSENT_REQUIRED"
        assert "Asks first" in await text_of(site.admin, "/grants")


async def test_the_page_shows_the_device_that_a_grant_holds_and_not_its_names_new_owner(tmp_path):
    async with serving(tmp_path, file_grant("api:admin", POWER, LAMP)) as site:
        newcomer = replace(target("light.lamp", id="other"), title="Newcomer")
        moved = replace(target("light.attic", id="light.lamp-id"), title="Old lamp")
        site.home.host.set_topology([newcomer, moved])
        page = await text_of(site.admin, "/grants")
        assert f"Switch Old lamp on or off home/light.attic (granted as {LAMP})" in page
        site.home.host.set_topology([newcomer])
        page = await text_of(site.admin, "/grants")
        assert "the device that it holds is not found" in page and "Newcomer" not in page


async def test_a_grant_whose_plugin_failed_is_shown_as_dormant(tmp_path):
    grant = file_grant("api:admin", PROGRAM, HALL, 'arguments = { pin = "4931" }')
    async with heated(tmp_path, grant):
        pass
    async with serving(
        tmp_path, f"[plugins.heating]\n{grant}", plugins={"heating": object()}
    ) as site:
        page = await text_of(site.admin, "/grants")
        assert "Dormant" in page and "In force" not in page and "keyed:" not in page


async def test_a_switch_is_typed_in_its_capabilitys_own_words(tmp_path):
    words = (
        "api:admin",
        "media.playback.set.v1",
        "home/media_player.tv",
        "--value",
        "playing=Pause",
    )
    async with serving(tmp_path) as site:
        await run_command(tmp_path, "grants", "add", *words)
        assert (await stored(site))[0].grants[0].arguments == {"playing": (False,)}
