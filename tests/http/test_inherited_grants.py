"""A new credential says what its name's grants already let it do."""

import html
import json

import pytest

from onceward import Grant, GrantSet
from tests.http.samples import JOB, csrf_of, grant, run_command, sign_in
from tests.support.memory import MemoryHome, target
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio
POWER, PLUG = "device.power.set.v1", "home/switch.plug"
FROM_FILE = "switch home/light.lamp on or off (with no end; in the configuration file)"
IN_2100_MS = 4_102_444_800_000


async def store(site, name, who="api:cleaner", capability=POWER, arguments=None, **terms):
    grants = (Grant(who=who, capability=capability, targets=(PLUG,), arguments=arguments or {}),)
    grant_set = GrantSet(id=f"test:{name}", grants=grants, **terms)
    await site.host.write(lambda tx: site.host.grants.put(tx, grant_set, by="test"))


async def allowed(site, role="caller"):
    issued = await site.host.ask("tokens.issue", dict, name="cleaner", role=role)
    return issued["already_allowed"]


async def test_the_command_warns_beside_the_token_even_on_a_stopped_gateway(tmp_path):
    async with serving(tmp_path, grant("api:cleaner")) as site:
        await site.token("caller", "cleaner")
        await run_command(tmp_path, "tokens", "revoke", "cleaner")
        result = await run_command(tmp_path, "tokens", "create", "cleaner")
        assert f"so this token can:\n  {FROM_FILE}\n" in result.stderr
        (token,) = result.stdout.splitlines()
        answer = await site.connect(token).post("/v1/jobs", json=JOB)
        assert answer.json()["stage"] == "provider-accepted"
        assert "grants" not in (await run_command(tmp_path, "tokens", "create", "clean")).stderr
    config = tmp_path / "gateway.toml"
    # A command finds no adapter of the tests' own, and connects to none.
    adapter = '"homeassistant"\nurl = "http://127.0.0.1:9"\ntoken_file = "admin.token"'
    config.write_text(config.read_text().replace('"memory"', adapter))
    result = await run_command(tmp_path, "tokens", "create", "cleaner", "--json")
    assert json.loads(result.stdout)["already_allowed"] == [FROM_FILE]
    assert FROM_FILE in result.stderr


async def test_the_console_shows_them_as_text_with_the_token(tmp_path):
    async with serving(tmp_path, grant("api:cleaner")) as site:
        await store(site, "noted", note="<b>Tuesdays</b>")
        owner = await sign_in(site, ADMIN_TOKEN)
        form = {"csrf": await csrf_of(owner), "name": "cleaner"}
        page = (await owner.post("/credentials", data=form)).text
        assert FROM_FILE in page and PLUG in page and html.escape("<b>Tuesdays</b>") in page
        page = (await owner.post("/credentials", data=form | {"name": "other"})).text
        assert "already has grants" not in page


async def test_what_works_or_will_work_is_listed_and_what_is_over_is_not(tmp_path):
    async with serving(tmp_path) as site:
        await store(site, "a", who="api:cleaner2")
        await store(site, "b", ends_at_ms=1000)
        await store(site, "c")
        await site.host.write(lambda tx: site.host.grants.revoke(tx, "test:c", by="test"))
        await store(site, "d", max_uses=1)
        await store(site, "e", max_uses=3, arguments={"value": (True,)})
        client = await site.client("caller", "cleaner")
        for number, value in enumerate((False, True)):
            job = JOB | {"job_id": f"j{number}", "target": PLUG, "arguments": {"value": value}}
            assert (await client.post("/v1/jobs", json=job)).json()["stage"] == "provider-accepted"
        await store(
            site,
            "f",
            starts_at_ms=IN_2100_MS + 43_200_000,
            note="Later",
            hours=("tue 10:00-12:00",),
        )
        await store(site, "g", capability="absent.thing.v1")
        limited, later, dormant = await allowed(site)
        assert limited == f"switch {PLUG} on (with no end; 2 of 3 uses left)"
        assert (
            later.startswith(f"switch {PLUG} on or off (only tue 10:00-12:00; from 2100-01-0")
            and "“Later”" in later
        )
        assert dormant == f"use absent.thing.v1 on {PLUG} (with no end)"
        assert await allowed(site, "viewer") == []


async def test_a_secret_value_is_not_shown_even_as_its_digest(tmp_path):
    async with serving(tmp_path) as site:
        listed = {"code_slot": (3,), "usercode": ("049381",)}
        await store(site, "code", capability="zwave_js.set_lock_usercode.v1", arguments=listed)
        (line,) = await allowed(site)
        assert line == f"set a code in slot 3 of {PLUG} (secret code) (with no end)"


async def test_a_renamed_device_is_listed_by_the_name_it_has_now(tmp_path):
    async with serving(tmp_path, home=MemoryHome(target("switch.plug", "a"))) as site:
        await store(site, "plug")
    swapped = MemoryHome(target("switch.garage", "a"), target("switch.plug", "b"))
    async with serving(tmp_path, home=swapped) as site:
        assert await allowed(site) == ["switch home/switch.garage on or off (with no end)"]
