"""A stranger's kind of lock: the example for Zigbee2MQTT, on its stand-in over real Mosquitto."""

import pytest

from tests.passes.household import Household
from tests.passes.stays import OWNERS, Stays
from tests.support.waiting import until
from tests.support.zigbee import example, stand_in


class ZigbeeLock(stand_in.FakeZigbee2Mqtt):
    shows_digits, names_slot = False, True
    add, press_keypad = stand_in.FakeZigbee2Mqtt.program, stand_in.FakeZigbee2Mqtt.press

    def adapter_table(self, folder):
        return f'[adapters.home]\ntype = "zigbee2mqtt"\nurl = "{self.url}"\n'

    async def go_offline(self):
        await self.set_reachable(False)

    async def come_back(self):
        await self.set_reachable(True)


class TestZigbee(Stays):
    @pytest.fixture
    async def lock(self, lab):
        async with stand_in.zigbee2mqtt(lab.broker_url, ZigbeeLock) as lock:
            yield lock

    @pytest.fixture
    def household(self, lock, tmp_path):
        lock.add(1, OWNERS[1])
        household = Household(tmp_path, lock, "home/front")
        household.plugins = {"zigbee2mqtt": example}
        household.configure(retry_s=0.5)
        return household

    async def test_nothing_is_written_on_the_word_of_the_cache(self, household, lock):
        lock.options, lock.cache["users"] = {}, {"8": {"status": "available"}}
        lock.add(8, "234200")
        await lock.announce()
        async with household.running() as house:
            issued = await house.issue(targets=[])
            await house.code_is(issued, "add users to its filtered_cache", sets_sent=0)
            lock.options = {"filtered_cache": ["users"], "expose_pin": True}
            await lock.announce()
            await house.code_is(issued, state="set")
        assert lock.codes() == OWNERS | {8: "234200", 9: issued["code"]}

    async def test_a_code_is_cleared_from_a_lock_that_was_renamed(self, house, lock):
        issued = await house.issue_and_set(targets=[])
        lock.name = "Hall/Street door"
        await lock.announce()
        await until(lambda: house.host.find_target("home/Hall/Street door"))
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
        assert lock.codes() == OWNERS
