"""Both kinds of Z-Wave lock, behind the real driver and real Home Assistant."""

import pytest

from tests.passes.household import HOUR_MS
from tests.passes.stays import OWNERS, Stays
from tests.support.waiting import until
from tests.support.zwave import DISABLED, NOT_OFFERED, UserCodeLock, UserCredentialLock


class TestUserCode(Stays):
    @pytest.fixture
    def lock(self, lab):
        return UserCodeLock(lab, 4)

    async def test_a_lock_that_never_answers_is_not_written_to(self, house, lock):
        lock.type_in(8, "234200")
        lock.behave("silent")
        try:
            issued = await house.issue(targets=[])
            await house.code_is(issued, "did not answer", state="waiting")
        finally:
            lock.behave("well")
        await house.code_is(issued, state="set", slot=9)
        assert lock.codes() == OWNERS | {8: "234200", 9: issued["code"]}

    async def test_a_code_changed_behind_the_drivers_back_is_not_cleared(self, house, lock):
        issued = await house.issue_and_set(targets=[])
        lock.type_in(8, "234200")
        await house.do(issued, "revocation")
        await house.code_is(issued, state="replaced", clears_sent=0)
        assert lock.codes() == OWNERS | {8: "234200"}

    async def test_a_disabled_slot_is_not_empty(self, house, lock):
        lock.add(8, "234200", DISABLED)
        issued = await house.issue_and_set(targets=[])
        assert lock.codes() == OWNERS | {8: "234200", 9: issued["code"]}
        await house.slot_is(8, "stray")

        lock.add(9, issued["code"], DISABLED)
        await house.code_is(issued, "switched off", state="missing")
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
        assert lock.codes() == OWNERS | {8: "234200"}

    async def test_each_keypad_event_names_the_guest(self, house, lock):
        await house.issue_and_set(targets=[])
        for event, parameters in ((5, [8]), (33, [8]), (34, [8]), (35, [0, 8, 1, 0, 8])):
            lock.order("notify", event=event, bytes=parameters)

        async def all_are_told():
            return len(await house.told("The code issued to Ana was used")) == 4

        await until(all_are_told)

    async def test_slots_beyond_a_gap_are_still_read_and_cleared(self, house, lock, lab):
        issued = await house.issue_and_set(targets=[])
        lock.add(5, issued["code"])
        lock.add(3, None, NOT_OFFERED)
        (entry,) = lab.api.get("/config/config_entries/entry?domain=zwave_js").json()
        lab.call("homeassistant.reload_config_entry", entry_id=entry["entry_id"])

        def listed():
            path = "/services/zwave_js/get_lock_usercode?return_response"
            answer = lab.api.post(path, json={"entity_id": lock.entity_id})
            return answer.is_success and [*answer.json()["service_response"][lock.entity_id]]

        await until(lambda: listed() == ["1", "2"])
        await house.do(issued, "revocation")
        await house.code_is(issued, state="copied", slot=5)
        assert lock.codes() == OWNERS | {5: issued["code"]}
        await house.slot_is(8, "empty")


class TestUserCredential(Stays):
    @pytest.fixture
    def lock(self, lab):
        return UserCredentialLock(lab, 3)

    async def test_a_lock_that_never_answers_is_not_written_to(self, house, lock):
        lock.behave("silent")
        try:
            await house.code_is(await house.issue(targets=[]), "did not answer", sets_sent=0)
            assert lock.codes() == OWNERS
        finally:
            lock.behave("well")

    @pytest.mark.parametrize("user", [8, 2])
    async def test_a_code_that_the_driver_missed_is_left_alone(self, house, lock, user):
        lock.type_in(8, "234200", user)
        issued = await house.issue(targets=[])
        await house.told("asked to set")
        await house.code_is(issued, sets_sent=1 if user == 8 else 3)
        await house.do(issued, "revocation")
        house.offset_ms += HOUR_MS
        await house.code_is(issued, may_still_work=False)
        assert (lock.codes(), lock.users()) == (OWNERS | {8: "234200"}, {1, user})

    async def test_neither_anothers_user_nor_anothers_pin_slot_is_taken(self, house, lock):
        issued = await house.issue(starts=1, ends=5, targets=[])
        lock.add(8, "234200", user=2)
        lock.add(3, "108108", user=9)
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(issued, "slot 8 is in use, slot 9 is in use", sets_sent=0)
        assert (lock.codes(), lock.users()) == (OWNERS | {8: "234200", 3: "108108"}, {1, 2, 9})
