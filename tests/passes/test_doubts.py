"""What the gateway says and does when it cannot be sure of a lock."""

import pytest

from onceward_plugins.passes.evidence import OVERDUE_MS
from tests.passes.household import CLEAR, HOUR_MS, SET
from tests.support.disk import full_disk
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

NODE = "sensor.node_2_node_status"


async def revoked_while_its_set_is_on_the_way(house):
    """The call has had no answer, and has not reached the lock."""
    house.configure(slots=[8], retry_s=1)
    await house.host.ask("reload", object)
    house.home.lock.obeys, house.home.fault = False, "error"
    issued = await house.issue()
    await until(house.home.count)
    await house.do(issued, "revocation")
    await house.code_is(issued, "may still arrive", may_still_work=True)
    house.home.lock.obeys, house.home.fault = True, None
    return issued


async def test_a_code_that_arrives_after_its_revocation_is_cleared(household):
    async with household.running() as house:
        issued = await revoked_while_its_set_is_on_the_way(house)
        assert "slot 8 holds a code" in (await house.order("Next")).json()["detail"]
    async with household.running():
        await house.code_is(issued, "may still arrive", may_still_work=True)
        house.home.lock.codes[8] = issued["code"]
        await house.code_is(issued, state="removed", may_still_work=False)
    assert house.home.lock.codes == {}
    assert [call.action for call in house.home.calls] == [SET, CLEAR]


async def test_a_late_code_is_cleared_even_if_another_took_the_slot_meanwhile(house):
    issued = await revoked_while_its_set_is_on_the_way(house)
    house.home.lock.codes[8], asked = "707172", house.home.lock.questions
    await until(lambda: house.home.lock.questions >= asked + 2)
    assert ((await house.code(issued))["may_still_work"], house.home.count(CLEAR)) == (True, 0)
    house.home.lock.codes[8] = issued["code"]
    await house.code_is(issued, state="removed")


async def test_a_set_that_is_long_overdue_is_taken_for_lost(house):
    issued = await revoked_while_its_set_is_on_the_way(house)
    house.offset_ms += OVERDUE_MS
    await house.code_is(issued, state="removed", may_still_work=False)


async def test_a_hidden_code_that_no_set_accounts_for_is_someone_elses(house):
    house.home.lock.masks = True
    issued = await house.issue_and_set()
    assert "only whether a slot is in use" in (await house.code(issued))["caveats"][0]
    del house.home.lock.codes[8]
    await house.code_is(issued, state="missing")
    house.home.lock.codes[8] = "707172"
    await house.code_is(issued, state="replaced")
    await house.do(issued, "revocation")
    await house.looked_again()
    assert (house.home.lock.codes, house.home.count(CLEAR)) == ({8: "707172"}, 0)


async def test_neither_a_disabled_slot_nor_a_silent_lock_is_written_to(house):
    house.home.lock.codes[8], house.home.lock.answers = "707172", False
    house.home.lock.disabled.add(8)
    issued = await house.issue()
    await house.code_is(issued, "did not answer", sets_sent=0)
    house.home.lock.answers = True
    await house.code_is(issued, state="set", slot=9)


async def test_a_slot_is_promised_again_only_once_its_revoked_code_is_gone(household):
    household.configure(slots=[8], retry_s=1)
    async with household.running() as house:
        await house.do(await house.issue_and_set(), "revocation")
        second = await house.issue_and_set("Second")
        house.home.lock.obeys = False
        await house.do(second, "revocation")
        for starts in (None, 24):
            refused = (await house.order("Third", starts=starts, ends=48)).json()
            assert refused["failure_code"] == "NO_FREE_SLOT"
            assert "slot 8 holds a code that could not be cleared" in refused["detail"]


@pytest.mark.parametrize("away", ["the lock", "Home Assistant"])
async def test_a_lock_out_of_reach_is_at_once_not_said_to_report_the_code(household, away):
    async def is_read_back():
        await house.host.ask("reload", object)  # It has the lock read, unless a job is under way.
        return "The lock reports it" in (await house.code(issued))["detail"]

    household.configure(retry_s=3600)
    async with household.running() as house:
        issued = await house.issue()
        await until(is_read_back)
        provider = house.host.providers["home"]
        if away == "the lock":
            house.home.set_state(NODE, "dead")
            await until(lambda: not provider.observation(provider.find("lock.node_2")).available)
        else:
            await house.home.stop()
            await until(lambda: not provider.ready)
        assert "the last that was seen" in (await house.code(issued))["detail"]


async def test_a_code_that_a_full_disk_keeps_in_the_lock_is_blamed_on_the_disk(house):
    issued = await house.issue_and_set()
    with full_disk(house.folder / "data"):
        house.offset_ms += 3 * HOUR_MS
        (finding,) = await until(lambda: house.findings("No clear can be sent"))
        assert "disk" in finding.advice
        await house.code_is(issued, "data folder cannot be written", may_still_work=True)
        assert house.home.count(CLEAR) == 0
    await house.code_is(issued, state="removed")


async def test_a_home_assistant_that_is_too_old_for_codes_is_named(household):
    household.home.version = "2026.2.3"
    async with household.running() as house:
        refused = (await house.order()).json()
        assert refused["failure_code"] == "PROVIDER_TOO_OLD"
        assert "Update it to 2026.3 or later" in refused["detail"]
        assert await house.findings("Home Assistant 2026.2.3 cannot manage the codes")


@pytest.mark.parametrize("field", ["targets", "locks"])
@pytest.mark.parametrize("is_reserved", [False, True])
async def test_an_unsupported_lock_is_told_the_kinds_that_work(household, field, is_reserved):
    household.home.add("lock.shed", "locked", platform="zha")
    household.lock = "home/lock.shed"
    household.configure(slots=[8] * is_reserved)
    async with household.running() as house:
        answer = await house.order(**{"targets": [], "locks": [], field: [house.lock]})
        assert "Z-Wave User Code, Z-Wave User Credential" in answer.json()["detail"]
        code = "LOCK_UNSUPPORTED" if is_reserved and field == "locks" else "INVALID_PASS"
        assert answer.json()["failure_code"] == code
