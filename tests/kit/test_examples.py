"""The examples as a stranger ships them: wheels, installed beside the gateway's own wheel."""

import os
import shutil
import subprocess
from pathlib import Path

import anyio
import pytest

from onceward import open_gateway
from onceward_conformance import VirtualHome
from tests.cloudlink.schemas import checked_cloud
from tests.core.rig import LAMP, grant, request
from tests.release.test_docs import tutorial
from tests.support.processes import GatewayProcess
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
COVER, TILT = "cover.position.set.v1", "cover.tilt.set.v1"


def installed(program):
    return Path(os.environ["EXAMPLES"], "env/bin", program)


@pytest.mark.parametrize("name", ["cover", "tilt"])
def test_a_capability_takes_at_most_40_lines(name):
    assert len((ROOT / f"examples/{name}/onceward_{name}.py").read_text().splitlines()) <= 40


@pytest.mark.parametrize(
    ("path", "page"),
    [
        ("tilt/onceward_tilt.py", "plugins.md"),
        ("tilt/tests/test_tilt.py", "plugin-tests.md"),
        ("relay/onceward_relay.py", "plugins.md"),
    ],
)
def test_the_tutorials_code_is_the_tested_code(path, page):
    assert (ROOT / "examples" / path).read_text() in (ROOT / "docs" / page).read_text()


@pytest.mark.anyio
async def test_the_tutorials_service_does_what_it_says(tmp_path):
    night = tutorial("Night")
    night.onceward_policy = True
    config = tmp_path / "gateway.toml"
    async with VirtualHome() as home:
        grants = grant(LAMP, who="night:timer") + grant(LAMP, who="cloud:owner")
        config.write_text(home.adapter_table(tmp_path) + "[plugins.night]\n" + grants)
        async with open_gateway(config, plugins={"night": night}) as host:
            await until(lambda: home.count("light.turn_off", "light.lamp"))
            preview = await host.dry_run(request(caller="cloud:owner"))
    assert preview.failure_code == "NOT_AT_NIGHT"


@pytest.mark.interop
def test_each_installed_plugin_passes_the_kit(tmp_path):
    # Only the tests are copied, so that what they import is what the wheels installed.
    for package in (ROOT / "examples", Path(os.environ["EXAMPLES"])):
        for test in package.glob("*/tests/test_*.py"):
            shutil.copy(test, tmp_path)
    result = subprocess.run([installed("pytest"), "-q"], cwd=tmp_path, capture_output=True)
    assert b"45 passed in" in result.stdout


@pytest.mark.interop
@pytest.mark.anyio
async def test_a_cloud_offer_moves_a_real_blind_and_never_the_garage_door(lab, tmp_path):
    blind, garage = "home/cover.blind", "home/cover.garage"
    (tmp_path / "ha.token").write_text(lab.token)
    config = tmp_path / "gateway.toml"
    async with checked_cloud(lab.broker_url) as cloud:
        home = cloud.enrol()
        config.write_text(
            f'[adapters.home]\ntype = "homeassistant"\nurl = "{lab.url}"\ntoken_file = "ha.token"\n'
            + home.table(tmp_path, offer_capabilities=[COVER, TILT])
            + f'[plugins.cover]\n[[grants]]\nwho = "cloud:user-homeowner"\ncapability = "{COVER}"\n'
            + f'targets = ["{blind}", "{garage}"]\n'
            + "[plugins.tilt]\n"
            + grant(blind, who="cloud:user-homeowner", capability=TILT)
        )
        with GatewayProcess(config, installed("onceward")), anyio.fail_after(60):
            await home.ready(blind, garage)
            moved, refused = [
                await home.run(home.action(COVER, target, {"position": 40}))
                for target in (blind, garage)
            ]
            await home.run(home.action(TILT, blind, {"tilt": 25}))
    assert lab.state("input_number.slats") == "25.0"
    assert (moved.stage, refused.failure_code) == ("provider-accepted", "CAPABILITY_DENIED")
    assert (lab.state("input_number.blind"), lab.state("input_number.garage")) == ("40.0", "0.0")
