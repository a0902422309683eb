"""The form gives an assistant exactly what was ticked, or nothing."""

import html
import json
import re

import pytest

from onceward_conformance import VirtualHome
from tests.assistants.client import DIM, LOCK, POWER, assistant
from tests.support.waiting import until
from tests.support.web import serving_config, write_config

pytestmark = pytest.mark.anyio

DIMMER, DOOR = "home/light.dimmer", "home/lock.node_2"
FORM = {"name": "helper", "targets": [DIMMER, DOOR], "ask": [DOOR]}
HIGHEST = f"max {DIMMER} {DIM} percent"


@pytest.fixture
async def site(tmp_path):
    async with VirtualHome() as home:
        home.add_everyday_devices()
        config = write_config(tmp_path, "[plugins.mcp]\n[plugins.entry]\n")
        memory = '[adapters.home]\ntype = "memory"\n'
        config.write_text(config.read_text().replace(memory, home.adapter_table(tmp_path) + "\n"))
        async with serving_config(config, home) as site:
            await until(lambda: site.host.health().ready)
            yield site


async def test_the_lines_to_paste_reach_the_ticked_devices_within_their_ranges(site):
    page = (await site.admin.post("/assistants", data=FORM | {HIGHEST: "60"})).text
    pasted = json.loads(html.unescape(re.search(r'id="direct">(.*?)</pre>', page, re.DOTALL)[1]))
    server = pasted["mcpServers"]["home"]
    token = server["headers"]["Authorization"].removeprefix("Bearer ")
    async with assistant(server["url"].removesuffix("/mcp"), token) as client:
        listed = (await client.call_tool("list_targets", {})).structured_content["targets"]
    allowed = {(t["target"], each["id"]): each for t in listed for each in t["capabilities"]}
    asks = {key: each["ask"] for key, each in allowed.items()}
    assert asks == {(DIMMER, POWER): False, (DIMMER, DIM): False, (DOOR, LOCK): True}
    assert allowed[DIMMER, DIM]["arguments"]["properties"]["percent"]["maximum"] == 60


async def test_a_door_starts_with_ask_ticked(site):
    page = (await site.admin.get("/assistants")).text
    assert f'name="ask" value="{DOOR}" checked' in page
    assert f'name="ask" value="{DIMMER}">' in page


@pytest.mark.parametrize(
    "mistake",
    [{HIGHEST: "sixty"}, {HIGHEST: "160"}, {"targets": ["home/light.gone"]}, {"name": "a b"}],
)
async def test_a_mistake_leaves_no_credential_and_no_grant(site, mistake):
    assert (await site.admin.post("/assistants", data=FORM | mistake)).status_code == 400
    assert (site.web.credentials.all(), await site.host.read(site.host.grants.all)) == ([], [])


async def test_a_second_tap_makes_nothing_more(site):
    statuses = [(await site.admin.post("/assistants", data=FORM)).status_code for _ in range(2)]
    assert (statuses, len(site.web.credentials.all())) == ([200, 400], 1)
