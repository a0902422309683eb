"""The stays that every kind of lock must get right, judged by what the lock itself holds.

To run them on a real stack, subclass `Stays` with a fixture `lock` that describes it:

- `entity_id`, in the lab's Home Assistant; it has slots 1 to 9 at least
- `shows_digits` and `names_slot`, as its kind declares them
- `codes()`, by slot, and `users()`, a collection: both from the lock's own memory
- `add(slot, code)`, as its owner would; `press_keypad(slot)`; and `empty()`
- `await go_offline()` and `await come_back()`, which end once Home Assistant has noticed
"""

import pytest

from tests.passes.household import HOUR_MS, Household, RealHome
from tests.support.waiting import until

OWNERS = {1: "481516"}


@pytest.mark.anyio
@pytest.mark.interop
class Stays:
    @pytest.fixture
    def household(self, lab, lock, tmp_path):
        lock.empty()
        lock.add(1, OWNERS[1])
        household = Household(tmp_path, RealHome(lab), f"home/{lock.entity_id}")
        household.configure(retry_s=0.5)
        return household

    @pytest.fixture
    async def house(self, household):
        async with household.running():
            await household.slot_is(8, "empty")
            yield household

    async def test_a_code_is_set_used_extended_and_revoked(self, house, lock):
        issued = await house.issue_and_set(targets=[])
        assert lock.codes() == OWNERS | {8: issued["code"]}
        page = (await house.admin.get(f"/passes/{issued['id']}")).text
        assert ("shows only whether a slot is in use" in page) != lock.shows_digits
        assert ("does not say whose code was used" in page) != lock.names_slot

        lock.press_keypad(8)
        await house.told("The code issued to Ana was used" if lock.names_slot else "keypad")

        assert (await house.do(issued, "extension", ends_at=house.at(5))).is_success
        house.offset_ms += 3 * HOUR_MS
        later = await house.issue_and_set("Bo", targets=[])
        assert lock.codes() == OWNERS | {8: issued["code"], 9: later["code"]}

        for each in (issued, later):
            await house.do(each, "revocation")
            await house.code_is(each, state="removed", may_still_work=False, sets_sent=1)
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)
        assert issued["code"].encode() not in house.stored()

    async def test_weekly_hours_bring_the_code_back_and_a_new_one_replaces_it(self, house, lock):
        issued = await house.issue_and_set(targets=[], ends=24 * 20, hours=[house.hours(-3, 3)])
        house.offset_ms += 24 * HOUR_MS
        await house.code_is(issued, state="waiting")
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)
        house.offset_ms += 6 * 24 * HOUR_MS
        await house.code_is(issued, state="set")
        assert lock.codes() == OWNERS | {8: issued["code"]}
        new = (await house.do(issued, "code")).json()["code"]
        await until(lambda: lock.codes() == OWNERS | {8: new})

    async def test_a_stay_that_ends_while_the_gateway_is_off_is_cleared(self, household, lock):
        async with household.running() as house:
            issued = await house.issue_and_set(targets=[])
        house.offset_ms += 3 * HOUR_MS
        assert lock.codes() == OWNERS | {8: issued["code"]}
        async with household.running():
            await house.code_is(issued, state="removed", clears_sent=1)
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)

    async def test_a_reserved_slot_with_the_owners_code_is_passed_over(self, house, lock):
        lock.add(8, "234200")
        issued = await house.issue_and_set(targets=[])
        assert lock.codes() == OWNERS | {8: "234200", 9: issued["code"]}
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
        assert (lock.codes(), len(lock.users())) == (OWNERS | {8: "234200"}, 2)

    async def test_a_duplicate_code_is_reported_and_leaves_no_user(self, house, lock):
        issued = await house.issue(starts=1, ends=5, targets=[])
        lock.add(2, issued["code"])
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(issued, "already hold")
        assert await house.findings("already hold")
        await house.do(issued, "revocation")
        house.offset_ms += HOUR_MS  # A set that the lock refused may have ended `unknown`.
        await house.code_is(issued, state="copied" if lock.shows_digits else "removed")
        assert (lock.codes(), len(lock.users())) == (OWNERS | {2: issued["code"]}, 2)

    async def test_a_lock_that_is_offline_keeps_the_warning_until_it_is_cleared(self, house, lock):
        issued = await house.issue_and_set(targets=[])
        await lock.go_offline()
        try:
            await house.code_is(issued, "the last that was seen", state="set")
            await house.do(issued, "revocation")
            await house.code_is(issued, "unavailable", may_still_work=True, clears_sent=0)
            await until(lambda: house.findings("code may still work"))
            assert lock.codes() == OWNERS | {8: issued["code"]}
        finally:
            await lock.come_back()
        await house.code_is(issued, state="removed", clears_sent=1)
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)
        assert not await house.findings("code may still work")
