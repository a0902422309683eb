"""What the docs show in code is run here, or comes from code that is."""

import re
from types import ModuleType

import pytest

from onceward.jobs.states import TRANSITIONS
from tests.core.rig import LAMP, Rig, grant, request
from tests.release.surface import ROOT
from tests.support.waiting import until
from tests.support.web import serving


def test_the_job_table_is_the_one_that_runs():
    text = (ROOT / "docs/architecture.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| `([a-z-]+)` \| (.*) \|$", text, re.MULTILINE)
    assert {(old, new): when for old, new, when in rows} == TRANSITIONS


def tutorial(service):
    """The plugin in the block of docs/plugins.md that defines this service."""
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/plugins.md").read_text(), re.DOTALL)
    (block,) = (each for each in blocks if f"class {service}(Service)" in each)
    module = ModuleType(service)
    exec(block, vars(module))
    return module


@pytest.mark.anyio
async def test_the_tutorials_panel_and_wording_work(tmp_path):
    plugins = {"sitter": tutorial("Sitter")}
    async with serving(tmp_path, "[plugins.sitter]\n", plugins=plugins) as site:
        assert "Sam comes at noon." in (await site.admin.get("/")).text
        await site.admin.post("/panels/switch", data={"panel": "sitter", "on": "false"})
        assert "Sam was asked to stay away." in (await site.admin.get("/timeline")).text


@pytest.mark.anyio
async def test_the_tutorials_source_and_policy_work(tmp_path):
    night = tutorial("Night")
    night.onceward_policy = True
    rig = Rig(tmp_path)
    rig.plugins = {"night": night}
    rig.configure("[plugins.night]\n" + grant(LAMP, who="night:timer") + grant(LAMP, who="cloud:a"))
    async with rig.open() as host:
        assert await until(lambda: rig.home.calls) == [("light.lamp", {"on": False})]
        assert (await host.dry_run(request(caller="cloud:a"))).failure_code == "NOT_AT_NIGHT"
