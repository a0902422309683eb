"""matter.js's lock, behind the real server and Home Assistant."""

from itertools import count

import pytest

from onceward import Grant, GrantSet, Request
from tests.passes.household import Household
from tests.passes.stays import Stays
from tests.support.matter import MatterDoor

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

LOCK = f"home/{MatterDoor.entity_id}"
SET, CLEAR = "matter.set_lock_code.v1", "matter.clear_lock_code.v1"


class TestMatter(Stays):
    @pytest.fixture
    def lock(self, lab):
        return MatterDoor(lab)

    async def test_a_clear_that_the_lock_fails_keeps_the_warning(self, house, lock):
        issued = await house.issue_and_set(targets=[])
        lock.do("fail", commands=["clearUser"])
        await house.do(issued, "revocation")
        await house.code_is(issued, clears_sent=2, may_still_work=True)
        assert lock.codes()[8] == issued["code"]
        lock.do("fail", commands=[])
        await house.code_is(issued, state="removed", may_still_work=False)
        assert lock.users() == [[1]]


@pytest.fixture
def door(lab):
    door = MatterDoor(lab)
    door.empty()
    return door


@pytest.fixture
async def house(door, tmp_path):
    household = Household(tmp_path, door)
    household.configure(slots=())
    async with household.running():
        yield household


@pytest.fixture
async def send(house):
    source, numbers = house.host.add_source("test"), count()

    async def send(capability, **arguments):
        pinned = {name: (value,) for name, value in arguments.items()}
        grant = Grant(who="test:a", capability=capability, targets=(LOCK,), arguments=pinned)
        granted = GrantSet(id="test:set", grants=(grant,))
        await house.host.write(lambda tx: house.host.grants.put(tx, granted, by="test"))
        job = {"capability": capability, "target": LOCK, "arguments": arguments}
        return await source.submit(Request(job_id=f"test:{next(numbers)}", caller="test:a", **job))

    return send


async def test_a_clear_removes_the_pins_own_user_whatever_its_index(door, send):
    for slot, code in ((5, "1111"), (6, "2222")):
        door.program(slot, code)
    assert (await send(SET, code_slot=1, usercode="3333")).stage == "provider-accepted"
    assert door.do("held")["users"] == {"1": [5], "2": [6], "3": [1]}
    assert (await send(CLEAR, code_slot=1)).stage == "provider-accepted"
    assert door.do("held")["users"] == {"1": [5], "2": [6]}


async def test_a_user_who_has_another_code_keeps_it(door, send):
    door.program(5, "1111")
    door.do("program", slot=8, code="2222", beside=5)
    await send(CLEAR, code_slot=8)
    assert (door.codes(), door.users()) == ({5: "1111"}, [[5]])


async def test_nothing_is_written_over_a_code_beyond_the_lock_or_unasked(door, send):
    door.program(5, "1111")
    receipts = [
        await send(SET, code_slot=5, usercode="2222"),
        await send(SET, code_slot=13, usercode="2222"),
        await send(CLEAR, code_slot=65_534),
        await send(CLEAR, code_slot=6),
    ]
    door.silence()
    receipts += [await send(SET, code_slot=6, usercode="2222"), await send(CLEAR, code_slot=5)]
    assert {each.stage for each in receipts} == {"edge-rejected"}
    assert [each.failure_code for each in receipts] == [
        *("SLOT_CONFLICT", "SLOT_NOT_FOUND", "SLOT_NOT_FOUND", "SLOT_EMPTY"),
        *("TARGET_UNAVAILABLE", "TARGET_UNAVAILABLE"),
    ]
    assert door.do("held")["writes"] == []


async def test_a_use_of_the_keypad_is_told_and_credited_to_nobody(door, house):
    door.program(5, "1111")
    door.press(5)
    (line,) = await house.told("Matter door reported that it was operated at the keypad.")
    assert line["who"] is None
    assert await house.told("now reads unlocked", target=LOCK)
