"""Crashes, restores, doubted clocks and idle time."""

import anyio
import pytest

from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from tests.passes.household import CLEAR, HOUR_MS, LOCK, SET
from tests.support.processes import GatewayProcess
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def save(house):
    back_up(house.folder / "data", house.folder / "backup")


def bring_back(house):
    restore(house.folder / "backup", house.folder / "data", house.now_ms())


async def test_a_code_sent_just_before_a_crash_is_counted_and_not_sent_again(household):
    household.offset_ms = -2 * HOUR_MS
    async with household.running() as house:
        issued = await house.issue(starts=1, ends=9)
    house.offset_ms = 0
    gateway = GatewayProcess(house.config)

    running = anyio.Event()

    async def crash(call):
        await running.wait()
        gateway.kill()

    house.home.on_call = crash
    try:
        await anyio.to_thread.run_sync(gateway.start)
        running.set()
        await until(lambda: gateway.process.poll() is not None)
    finally:
        gateway.kill()
    async with household.running():
        await house.code_is(issued, state="set", sets_sent=1)
        assert (await house.told("asked to set"))[0]["failure_code"] == "INTERRUPTED"
    assert house.home.count() == 1


async def test_a_restore_revives_neither_a_revoked_link_nor_its_code(household):
    async with household.running() as house:
        issued = await house.issue_and_set()
        save(house)
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
    bring_back(house)
    async with household.running():
        assert (await house.visit(issued)).json()["usable"] is False
        assert (await house.press(issued)).json()["failure_code"] == "GRANT_SUSPENDED"
        await house.code_is(issued, state="missing")
        await house.host.ask("restore.confirm", object)
        assert await house.press_is_accepted(issued)
        await house.looked_again()
    assert (house.home.lock.codes, house.home.count(SET)) == ({}, 1)


async def test_a_restore_finds_codes_that_were_set_after_the_backup(household):
    async with household.running() as house:
        known = await house.issue("Known", starts=1, ends=3)
        save(house)
        forgotten = await house.issue_and_set("Forgotten", ends=9)
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(known, state="set", slot=9)
    house.offset_ms += 2 * HOUR_MS
    bring_back(house)
    async with household.running():
        await house.code_is(known, state="removed", slot=9)
        await until(lambda: house.findings("slot 8 holds a code that belongs to no known pass"))
        assert house.home.lock.codes == {8: forgotten["code"]}
        assert (await house.visit(forgotten)).status_code == 403
        await house.admin.post("/v1/slot-clearings", json={"lock": LOCK, "slot": 8})
        await house.slot_is(8, "empty")
        assert await house.told("A backup was restored")


async def test_the_gauge_counts_codes_that_a_restore_has_lost_track_of(household):
    async def gauge_is(count):
        await until(lambda: house.host.gauges()["passes_codes_may_still_work"] == count)

    async with household.running() as house:
        known = await house.issue("Known", starts=1, ends=3)
        save(house)
        await house.issue_and_set("Forgotten", ends=9)
    house.offset_ms += 4 * HOUR_MS
    bring_back(house)
    house.home.set_state("sensor.node_2_node_status", "dead")
    async with household.running():
        await house.code_is(known, state="unsure", may_still_work=True)
        await gauge_is(1)
        house.home.set_state("sensor.node_2_node_status", "alive")
        await house.code_is(known, state="unused")
        await house.slot_is(8, "stray")
        house.home.lock.codes[9] = "55013"
        await gauge_is(2)
        house.home.lock.codes.clear()
        await gauge_is(0)


async def test_a_suspended_pass_sets_no_code_until_it_is_confirmed(household):
    async with household.running() as house:
        present = await house.issue_and_set("Present", ends=9)
        coming = await house.issue("Coming", starts=1, ends=9)
        save(house)
    house.offset_ms += 2 * HOUR_MS
    bring_back(house)
    async with household.running():
        await house.code_is(coming, state="waiting")
        (warning,) = await house.findings("code may still work")
        assert warning.subject == "Pass for Present"
        await house.looked_again()
        assert house.home.lock.codes == {8: present["code"]}
        await house.host.ask("restore.confirm", object)
        await house.code_is(coming, state="set")


async def test_a_doubted_clock_sets_nothing_but_revoking_still_clears(household):
    async with household.running() as house:
        issued = await house.issue_and_set()
    house.offset_ms -= HOUR_MS
    async with household.running():
        assert (await house.press(issued)).json()["failure_code"] == "CLOCK_IN_DOUBT"
        assert (await house.order()).json()["failure_code"] == "CLOCK_IN_DOUBT"
        assert await house.findings("a code may outlast its pass")
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
    assert [call.action for call in house.home.calls] == [SET, CLEAR]


async def test_a_pass_runs_out_even_while_the_clock_stands_still(house):
    issued = await house.issue_and_set()
    house.offset_ms += issued["ends_at_ms"] - house.now_ms() - 500
    house.host.clock.now_ms()
    house.offset_ms -= 24 * HOUR_MS
    await house.code_is(issued, state="removed")
    assert house.home.lock.codes == {}


async def test_a_code_lost_to_a_forward_jump_is_reported_and_can_be_set_again(house):
    issued = await house.issue_and_set()
    house.offset_ms += 365 * 24 * HOUR_MS
    await house.code_is(issued, state="removed")
    house.offset_ms = 0
    await house.host.ask("clock.accept", int)
    assert await house.findings("The clock once read later")
    await house.do(issued, "retry")
    await house.code_is(issued, state="set")


async def test_a_pass_that_has_ended_leaves_no_warning_about_its_targets(house):
    await house.issue(locks=[])
    house.home.rename("light.lamp", "light.hall")
    await until(lambda: house.findings("It is now named light.hall"))
    house.offset_ms += 3 * HOUR_MS
    assert not await house.findings("It is now named")


async def test_watching_a_code_and_a_guests_open_page_write_nothing(house):
    issued = await house.issue_and_set()
    await house.issue(starts=5, ends=6)
    before = house.stored()
    house.home.lock.codes[9] = "55013"
    await house.slot_is(9, "stray")
    await house.visit(issued)
    del house.home.lock.codes[9]
    await house.slot_is(9, "empty")
    assert house.stored() == before


async def test_a_code_set_early_by_a_forward_jump_is_cleared_until_its_start(house):
    issued = await house.issue(starts=24, ends=72)
    house.offset_ms += 48 * HOUR_MS
    await house.code_is(issued, state="set")
    house.offset_ms = 0
    await house.host.ask("clock.accept", int)
    await house.code_is(issued, state="waiting", level="ok")
    assert house.home.lock.codes == {}
    house.offset_ms += 48 * HOUR_MS
    await house.code_is(issued, state="set")
    assert [call.action for call in house.home.calls] == [SET, CLEAR, SET]


async def test_a_code_that_a_jump_past_the_end_removed_comes_back_when_asked(house):
    issued = await house.issue_and_set()
    house.offset_ms += 48 * HOUR_MS
    await house.code_is(issued, state="removed")
    house.offset_ms = 0
    await house.host.ask("clock.accept", int)
    await house.code_is(issued, "The clock once read later", state="removed", level="error")
    await house.do(issued, "retry")
    await house.code_is(issued, state="set")
    assert [call.action for call in house.home.calls] == [SET, CLEAR, SET]


async def test_a_restore_finds_a_code_in_a_slot_that_the_backup_gives_to_another(household):
    async with household.running() as house:
        cancelled = await house.issue_and_set("Cancelled", ends=9)
        later = await house.issue("Later", starts=1, ends=3)
        save(house)
        await house.do(cancelled, "revocation")
        await house.code_is(cancelled, state="removed")
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(later, state="set", slot=8)
    house.offset_ms += 2 * HOUR_MS
    bring_back(house)
    async with household.running():
        await house.code_is(later, state="removed", slot=8)
    assert house.home.lock.codes == {}


async def test_a_code_that_was_found_after_a_restore_can_be_set_again(household):
    async with household.running() as house:
        issued = await house.issue(starts=1, ends=9)
        save(house)
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(issued, state="set")
    bring_back(house)
    async with household.running():
        await house.code_is(issued, state="set")
        await house.host.ask("restore.confirm", object)
        del house.home.lock.codes[8]
        await house.code_is(issued, state="missing")
        await house.do(issued, "retry")
        await house.code_is(issued, state="set")


async def test_an_extension_counts_even_if_it_comes_while_the_lock_is_busy(household):
    async with household.running() as house:
        leaving = await house.issue_and_set("Leaving", ends=1)
        staying = await house.issue_and_set("Staying", ends=3)
    house.offset_ms += 2 * HOUR_MS
    running = anyio.Event()

    async def extend_during_the_clear(call):
        await running.wait()
        await house.do(staying, "extension", ends_at=house.at(9))
        house.offset_ms += 2 * HOUR_MS
        house.home.on_call = None

    house.home.on_call = extend_during_the_clear
    async with household.running():
        running.set()
        await house.code_is(leaving, state="removed")
        assert (await house.code(staying))["state"] == "set"
    assert house.home.lock.codes == {9: staying["code"]}


async def test_weekly_hours_go_on_after_a_restore_of_a_backup_made_within_them(household):
    async with household.running() as house:
        issued = await house.issue(ends=24 * 15, hours=[house.hours(-2, 3)])
        await house.code_is(issued, state="set")
        save(house)
    house.offset_ms += 24 * HOUR_MS
    bring_back(house)
    async with household.running():
        await house.code_is(issued, state="waiting")
        assert house.home.lock.codes == {}
        await house.host.ask("restore.confirm", object)
        house.offset_ms += 144 * HOUR_MS
        await house.code_is(issued, state="set")
        assert house.home.lock.codes == {8: issued["code"]}
