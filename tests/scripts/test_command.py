"""`onceward scripts`, and a gateway that is killed in the middle of a run."""

import json
from functools import partial

import anyio.to_thread
import httpx
import pytest
from click.testing import CliRunner

from onceward.cli.main import main
from tests.scripts.owner import CODE, EXAMPLE, FAN, LAMP, PLUG, Owner, configure, opened, sequence
from tests.support.processes import GatewayProcess
from tests.support.waiting import free_port, until
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio


async def scripts(config, *words, typed=None):
    arguments = ["scripts", *words, "-c", str(config)]
    invoke = partial(CliRunner().invoke, main, arguments, input=typed, catch_exceptions=False)
    return await anyio.to_thread.run_sync(invoke)


async def test_an_owner_approves_runs_and_revokes_from_the_command_line(owner, config, home):
    owner.save(EXAMPLE)
    approve = ("approve", "it", "--caller", "api:admin")
    assert (await scripts(config, *approve, typed="n\n")).exit_code == 1
    assert await owner.state() == "unapproved"

    limits = ("--max-uses", "5", "--ends", "2099-07-01 12:00")
    asked = await scripts(config, *approve, *limits, typed=f"y\n{CODE}\n\n")
    assert 'states("input_text.guest_code")' in asked.output
    assert CODE not in asked.output
    shown = json.loads((await scripts(config, "show", "it", "--json")).output)
    assert shown["approval"]["ends_at_ms"] == 4_086_583_200_000  # 10:00 UTC.
    assert (shown["approval"]["approver"], shown["approval"]["max_uses"]) == ("command", 5)

    for _ in range(2):
        ran = await scripts(config, "run", "it", "--run-id", "same")
        assert (ran.exit_code, "home/lock.node_2: provider-accepted" in ran.output) == (0, True)
    assert (len(home.calls), home.lock.codes) == (1, {3: CODE})
    assert "holds the script's code" in (await scripts(config, "read-back", "it")).output

    owner.save(EXAMPLE.replace("code_slot: 3", "code_slot: 4"))
    assert "+   code_slot: 4" in (await scripts(config, "show", "it")).output
    assert "paused" in (await scripts(config, "list")).output
    assert (await scripts(config, "run", "it")).exit_code == 1
    stale = ("--digest", shown["snapshot_digest"], "--allow", f"0.usercode={CODE}")
    assert "Read it again" in (await scripts(config, *approve, *stale)).output
    await scripts(config, "revoke", "it")
    assert await owner.state() == "revoked"


async def test_a_stopped_gateway_takes_an_approval_but_runs_nothing(config, home):
    Owner(config.parent, None).save(sequence(LAMP))
    approved = await scripts(config, "approve", "it", "--caller", "api:admin", typed="y\n")
    assert approved.exit_code == 0, approved.output
    assert (await scripts(config, "run", "it")).exit_code == 1
    async with opened(config) as owner:
        assert await owner.result() == "provider-accepted"
    assert len(home.calls) == 1


async def test_a_run_cut_short_by_a_crash_is_never_resumed(tmp_path, home):
    listen = f"127.0.0.1:{free_port()}"
    config = configure(tmp_path, home.adapter_table(tmp_path), listen=listen)
    gateway = GatewayProcess(config)

    async def kill_during_the_second_step(call):
        if call.entity_id == "switch.plug":
            gateway.kill()

    home.on_call = kill_during_the_second_step
    headers = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
    async with httpx.AsyncClient(
        base_url=f"http://{listen}", headers=headers, trust_env=False, timeout=30
    ) as admin:
        owner = Owner(tmp_path, admin)

        async def ready():
            return (await admin.get("/readyz")).is_success

        await anyio.to_thread.run_sync(gateway.start)
        try:
            await until(ready)
            await owner.approve(sequence(LAMP, PLUG, FAN))
            with pytest.raises(httpx.TransportError):
                await owner.run("cut")
        finally:
            gateway.kill()

    async with opened(config) as owner:
        run = await owner.run("cut")
    assert (run["stage"], run["failure_code"]) == ("unknown", "INTERRUPTED")
    assert [step["stage"] for step in run["steps"]] == ["provider-accepted", "unknown"]
    assert [call.entity_id for call in home.calls] == ["light.lamp", "switch.plug"]
