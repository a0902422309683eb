"""Weekly hours, changes and new codes, judged by what the lock holds and the guest is told."""

import pytest

from onceward_plugins.passes.plugin import PassService
from tests.passes.household import HOUR_MS, LOCK, SET
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_the_same_code_is_in_the_lock_only_during_each_weeks_hours(house):
    issued = await house.issue(ends=24 * 15, hours=[house.hours(2, 4)])
    early = (await house.visit(issued)).json()
    assert (early["usable"], len(early["next_hours"]), early["targets"]) == (False, 3, [])
    for _ in range(2):
        assert (await house.press(issued)).json()["failure_code"] == "GRANT_OUTSIDE_HOURS"
        assert house.home.lock.codes == {}
        house.offset_ms += 3 * HOUR_MS
        await house.code_is(issued, state="set")
        assert house.home.lock.codes == {8: issued["code"]}
        assert await house.press_is_accepted(issued)
        house.offset_ms += 165 * HOUR_MS
        await house.code_is(issued, "next hours", state="waiting", level="ok")
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    assert house.home.count(SET) == 2


async def test_hours_that_never_meet_share_a_slot_and_a_clash_is_named(household):
    household.configure(slots=(8,))
    async with household.running() as house:
        await house.issue("Cleaner", ends=999, hours=[house.hours(2, 4)])
        other = await house.issue("Gardener", ends=999, hours=[house.hours(5, 7)])
        detail = (await house.change(other, hours=[house.hours(3, 7)])).json()["detail"]
        assert detail.startswith(other["codes"][0]["title"])
        assert "other passes need 1 (Cleaner, " in detail
        for hours, cause in (("tue 9-5", "am or pm"), (house.hours(30, 31), "comes round")):
            assert cause in (await house.order(hours=[hours])).json()["detail"]


async def test_a_change_keeps_the_link_and_the_code(house):
    issued = await house.issue_and_set()
    changed = await house.change(issued, name="Anna", targets=["home/switch.plug"], locks=[])
    assert changed.json()["codes"][0]["may_still_work"]
    await until(lambda: not house.home.lock.codes)
    assert await house.press_is_accepted(issued)
    assert (house.home.count("switch.turn_on"), house.home.count("light.turn_on")) == (1, 0)
    await house.change(issued, locks=[LOCK])
    await house.code_is(issued, state="set")
    await house.change(issued, starts_at=house.at(1))
    await house.code_is(issued, state="waiting")
    assert house.home.lock.codes == {}
    house.offset_ms += HOUR_MS
    await house.code_is(issued, state="set")
    assert house.home.lock.codes == {8: issued["code"]}
    assert await house.told("The pass issued to Anna was changed")


async def test_a_code_is_shown_again_with_an_audit_entry_and_replaced_once(house):
    issued = await house.issue_and_set()
    page = await house.admin.post(f"/passes/{issued['id']}/show-code")
    assert f">{issued['code']}<" in page.text
    assert await house.told("was shown to api:admin")
    (new,) = {(await house.do(issued, "code", request_id="1")).json()["code"] for _ in "12"}
    assert new != issued["code"]
    await until(lambda: house.home.lock.codes == {8: new})
    await house.code_is(issued, state="set", level="ok")
    assert new.encode() not in house.stored()


async def test_a_request_id_with_other_content_is_a_conflict(house):
    await house.issue(request_id="one")
    assert (await house.order("Bo", request_id="one")).status_code == 409
    assert len((await house.admin.get("/v1/passes")).json()["passes"]) == 1


async def test_a_guest_is_not_told_to_type_a_code_that_the_lock_lacks(house):
    issued = await house.issue_and_set()
    assert "type the code" in (await house.visit(issued)).text
    house.home.lock.codes.clear()
    await house.code_is(issued, state="missing")
    told = (await house.visit(issued)).text
    assert "Your code is not in the lock" in told
    assert not any(words in told for words in ("type the code", "pass works"))


async def test_revoking_a_pass_that_has_ended_does_not_relabel_it(house):
    issued = await house.issue(locks=[])
    house.offset_ms += 3 * HOUR_MS
    answer = (await house.do(issued, "revocation")).json()
    assert (answer["state"], answer["revoked_at_ms"]) == ("ended", None)


async def test_the_timeline_tells_two_guests_of_one_name_apart_by_their_dates(house):
    house.offset_ms = 1_925_000_000_000 - house.now_ms()
    for day in (3, 9):
        await house.issue(starts_at=f"2031-01-0{day} 15:00", ends=999, locks=[])
    page = (await house.admin.get("/timeline")).text
    assert all(f">Ana ({day} Jan 2031, 15:00)</option>" in page for day in (3, 9))


async def test_weekly_hours_keep_to_the_households_time_when_the_clocks_change(house):
    house.offset_ms = 1_931_904_000_000 - house.now_ms()  # 22 March 2031; they change on the 30th.
    issued = await house.issue(ends=24 * 15, hours=["tue 10:00-12:00"])
    for hours, state in ((3 * 24 + 10.5, "set"), (1, "waiting"), (165.5, "set"), (2, "waiting")):
        house.offset_ms += round(hours * HOUR_MS)
        await house.code_is(issued, state=state)
    assert house.home.count(SET) == 2


async def test_an_order_that_release_0_1_stored_is_known_when_it_is_repeated(house):
    order = {"name": "Ana", "ends_at": house.at(2), "starts_at": None, "request_id": "one"}
    order |= {"targets": ["home/light.lamp"], "locks": []}
    first = (await house.admin.post("/v1/passes", json=order)).json()
    as_then = "UPDATE passes SET request_id = NULL, request = ?"
    digest = house.host.need(PassService).host.digest(["order", order])
    await house.host.write(lambda tx: tx.execute(as_then, digest))
    again = await house.admin.post("/v1/passes", json=order)
    assert (again.status_code, again.json()["id"]) == (200, first["id"])
