"""`send`, `tokens` and `console`, against a gateway that runs beside them."""

import json
from functools import partial

import pytest

from onceward import Outcome
from tests.http.samples import JOB, grant, run_command, sign_in
from tests.support.web import serving

pytestmark = pytest.mark.anyio
LAMP, POWER = "home/light.lamp", "device.power.set.v1"


@pytest.fixture
def run(tmp_path):
    return partial(run_command, tmp_path)


async def test_send_prints_the_receipt_in_each_form(tmp_path, run):
    async with serving(tmp_path, grant("api:admin")) as site:
        assert (await run("send", LAMP, "ON")).stdout.startswith("provider-accepted: ")
        result = await run("send", LAMP, POWER, "value=off", "--json")
        assert (result.exit_code, json.loads(result.stdout)["caller"]) == (0, "api:admin")
        await run("send", LAMP, POWER, "--arguments", "-", input='\ufeff{"value": true}\r\n')
        for _ in range(2):
            assert (await run("send", LAMP, "off", "--job-id", "night")).exit_code == 0
        assert [data["on"] for _, data in site.home.calls] == [True, False, True, False]


async def test_sends_exit_status_tells_a_refusal_from_an_unknown_outcome(tmp_path, run):
    async def cut(*_):
        return Outcome.unknown("The link was cut.")

    async with serving(tmp_path, grant("api:admin")) as site:
        site.home.answer = cut
        refused, unknown = (
            await run("send", "home/switch.plug", "on"),
            await run("send", LAMP, "on"),
        )
        assert (refused.exit_code, unknown.exit_code) == (1, 3)
        assert "CAPABILITY_DENIED: No grant" in refused.stdout
        for words in (
            ["toggle"],
            ["on", "--job-id", "a b"],
            ["on", "a=1"],
            ["on", "--as", "api:x"],
            [POWER, "value"],
            [POWER, "--arguments", "{"],
        ):
            assert (await run("send", LAMP, *words)).exit_code == 2
        garbled = await run("send", "home/\udcff", "on")
        assert garbled.exit_code == 1 and "not UTF-8" in garbled.stderr
        assert len(site.home.calls) == 1
    stopped = await run("send", LAMP, "on")
    assert stopped.exit_code == 1 and "not running" in stopped.stderr


async def test_a_dry_run_names_the_grant_and_operation_and_sends_nothing(tmp_path, run):
    async with serving(tmp_path, grant("api:panel") + 'name = "hall"') as site:
        allowed = await run("send", LAMP, "on", "--dry-run", "--as", "api:panel")
        assert allowed.exit_code == 0
        assert "file:hall" in allowed.stdout and 'power {"on": true}' in allowed.stdout
        refused = await run("send", LAMP, "on", "--dry-run", "--json")
        assert (refused.exit_code, json.loads(refused.stdout)["allowed"]) == (1, False)
        assert (site.home.calls, await site.host.history.receipts()) == ([], [])


async def test_a_token_is_created_listed_and_revoked(tmp_path, run):
    async with serving(tmp_path, grant("api:panel")) as site:
        token = (await run("tokens", "create", "panel", "--note", "Hall")).stdout.strip()
        assert (await site.connect(token).post("/v1/jobs", json=JOB)).json()["grant"]
        listed = (await run("tokens", "list")).stdout
        assert listed.splitlines()[1].split()[1:] == ["api:panel", "caller", "active", "Hall"]
        assert (await run("tokens", "revoke", "panel")).exit_code == 0
        assert (await site.connect(token).post("/v1/jobs", json=JOB)).status_code == 401
        assert json.loads((await run("tokens", "list", "--json")).stdout)[0]["revoked_at_ms"]
        assert "tokens list" in (await run("tokens", "revoke", "panel")).stderr


async def test_tokens_work_on_a_stopped_gateway_and_say_when_http_is_off(tmp_path, run):
    config = tmp_path / "gateway.toml"
    config.write_text("")
    assert "needs [plugins.http]" in (await run("tokens", "list")).stderr
    (tmp_path / "admin.token").write_text("a-token")
    config.write_text('[plugins.http]\nadmin_token_file = "admin.token"')
    issued = json.loads((await run("tokens", "create", "x", "--role", "viewer", "--json")).stdout)
    async with serving(tmp_path) as site:
        assert (await site.connect(issued["token"]).get("/metrics")).status_code == 200


async def test_console_prints_a_link_for_either_role(tmp_path, run):
    async with serving(tmp_path) as site:
        for flags, status in (((), 200), (("--read-only",), 403)):
            link = (await run("console", *flags)).stdout.strip()
            browser = await sign_in(site, link.partition("#token=")[2])
            assert (await browser.get("/grants/new")).status_code == status
