"""What a command or a plugin can ask of a gateway."""

import re
from functools import partial
from pathlib import Path

import anyio
import pytest

from onceward import ConfigError, Finding, Health, OncewardError, Refusal, ask, open_gateway
from tests.core.rig import LAMP

pytestmark = pytest.mark.anyio

Targets = tuple[list[dict], list[Finding]]
KEPT = {
    "health": (Health, {}),
    "findings": (list[Finding], {"probe": False}),
    "targets": (Targets, {}),
    "reload": (None, {}),
    "config.change": (bool, {"tables": {}, "by": "test:owner"}),
    "restore.confirm": (int | None, {"by": "test:owner"}),
}


async def test_each_kept_control_answers_as_documented(rig):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text()
    section = page.partition("\n## Controls")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `(.*?)`", section, re.MULTILINE) == list(KEPT)
    async with rig.open() as host:
        answers = {
            name: await host.ask(name, kind, **query) for name, (kind, query) in KEPT.items()
        }
        with pytest.raises(Refusal) as refused:
            await host.ask("no.such", object)
    assert refused.value.code == "NOT_SUPPORTED"
    assert answers["health"].ready
    assert "ok" in {finding.level for finding in answers["findings"]}
    [lamp] = (each for each in answers["targets"][0] if each["target"] == LAMP)
    assert lamp.keys() >= {"id", "title", "state", "capabilities", "granted", "caution"}
    assert answers["config.change"] is False
    assert answers["restore.confirm"] is None


@pytest.mark.parametrize("mistake", ["[[grants]]\nmax_use = 3", "[[grants]]\nwho = api:admin"])
async def test_a_mistake_in_the_file_hides_no_running_gateway(tmp_path, mistake):
    config, sound = tmp_path / "gateway.toml", 'data_dir = "elsewhere"\n'
    config.write_text(sound)
    async with open_gateway(config):
        config.write_text(sound + mistake)
        assert (await anyio.to_thread.run_sync(ask, config, "health", Health)).parts == ()
        with pytest.raises(OncewardError, match=r"max_uses|line 3"):
            await anyio.to_thread.run_sync(ask, config, "reload", None)
    with pytest.raises(ConfigError, match=r"max_uses|line 3"):
        await anyio.to_thread.run_sync(partial(ask, config, "health", Health, if_stopped="refuse"))
