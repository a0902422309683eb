"""What an owner is offered to grant, and told about grants that can never work."""

import pytest

from onceward import open_gateway
from tests.core.rig import POWER, grant
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_only_what_could_work_is_listed_and_a_useless_grant_is_named(virtual, tmp_path):
    virtual.add("lock.other", "locked")
    virtual.add("switch.shell", platform="command_line")
    virtual.add("switch.mixed", "off", {"entity_id": ["switch.shell"]}, platform="group")
    virtual.add("switch.sound", "off", {"entity_id": ["switch.plug"]}, platform="group")
    config = tmp_path / "gateway.toml"
    useless = grant("home/switch.mixed", "home/lock.other", "home/switch.plug", who="apo:admin")
    config.write_text(virtual.adapter_table(tmp_path) + useless)
    async with open_gateway(config) as host:
        await until(lambda: host.health().ready)
        listed, _ = await host.ask("targets", list)
        warned = {finding.subject for finding in await host.findings()} - {"files"}
    offered = {each["target"]: each["capabilities"] for each in listed}
    assert not offered.keys() & {"home/lock.other", "home/switch.mixed", "home/switch.shell"}
    assert offered["home/switch.sound"] == [POWER]
    # A target's traits do not tell the two kinds of Z-Wave lock apart.
    codes = ("set_lock_usercode", "clear_lock_usercode", "set_user_pin", "delete_user")
    assert {*offered["home/lock.node_2"]} == {f"zwave_js.{each}.v1" for each in codes}
    assert warned == {"home/lock.other", "home/switch.mixed", "apo:admin"}
