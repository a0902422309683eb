"""The reference Cloud and its commands, as somebody who tests a gateway with them meets them."""

import anyio
import pytest

from onceward import open_gateway
from onceward_adapters.mqtt import BrokerSettings
from onceward_conformance.cloud.standalone import serve
from onceward_plugins.cloudlink import public_key_of
from tests.cloudlink.bench import GRANT, LAMP, command
from tests.support.mosquitto import Mosquitto
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_a_key_that_is_already_in_the_folder_is_kept_and_enrolled(bench):
    secret = "A" * 43
    (bench.folder / "gateway.key").write_text(secret)
    async with bench.running():
        assert (await bench.switch()).stage == "provider-accepted"
        assert await bench.status("public_key") == public_key_of(secret)
    assert (bench.folder / "gateway.key").read_text() == secret


async def test_ready_waits_for_the_state_and_not_only_for_the_topology(bench):
    bench.drops = lambda message: message["message_kind"] == "integration-observation-batch"
    async with bench.running(ready=()):
        await until(lambda: bench.seen("integration-observation-batch"))
        with anyio.move_on_after(0.05) as waiting:
            await bench.gateway.ready(LAMP)
        assert waiting.cancelled_caught
        bench.drops = lambda message: False
        await bench.ready(LAMP)
        assert "is_on" in bench.gateway.state(LAMP)


async def test_the_offer_command_names_a_mistyped_target(bench):
    folder, said = bench.folder / "cloud", []
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(serve, folder, BrokerSettings(url=bench.broker.url), said.append)
        await until(lambda: said)
        bench.config.write_text(bench.adapters + said[0] + GRANT)
        async with open_gateway(bench.config, plugins={"memory": bench.home}):
            result = await command("conformance", "offer", folder, "a.b.v1", "home/light.lmap")
        tasks.cancel_scope.cancel()
    assert "The gateway does not expose home/light.lmap" in result.stderr


@pytest.mark.interop
async def test_a_refused_login_is_explained_by_the_commands_own_options(tmp_path):
    with Mosquitto(tmp_path / "broker", users={"cloud": "right"}) as broker:
        result = await command("conformance", "cloud", tmp_path / "cloud", "--url", broker.url)
    assert "Check --username, --password-file" in result.stderr
