"""Door codes, in locks that comply and locks that do not. Effects are counted at the home."""

import logging
from itertools import count

import anyio
import pytest

from onceward import Grant, GrantSet
from tests.passes.household import CLEAR, HOUR_MS, LOCK, SET, secret_of
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

NODE = "sensor.node_2_node_status"
LINGERS = "code may still work"


async def test_a_code_is_set_at_the_start_and_cleared_at_the_end(house):
    issued = await house.issue(starts=1, ends=3)
    await house.looked_again()
    assert house.home.calls == []
    house.offset_ms += 2 * HOUR_MS
    await house.code_is(issued, state="set", slot=8)
    assert house.home.lock.codes == {8: issued["code"]}
    house.offset_ms += 2 * HOUR_MS
    await house.code_is(issued, state="removed", may_still_work=False)
    assert house.home.lock.codes == {}
    assert [call.action for call in house.home.calls] == [SET, CLEAR]


async def test_a_start_and_an_end_are_caught_up_on_after_the_gateway_was_off(household):
    async with household.running() as house:
        issued = await house.issue(starts=1, ends=5)
        missed = await house.issue(starts=1, ends=2)
    house.offset_ms += 3 * HOUR_MS
    async with household.running():
        await house.code_is(issued, state="set")
        await house.code_is(missed, state="unused")
        assert house.home.lock.codes == {8: issued["code"]}
    house.offset_ms += 3 * HOUR_MS
    async with household.running():
        await house.code_is(issued, state="removed")
    assert [call.action for call in house.home.calls] == [SET, CLEAR]


async def test_a_code_goes_only_into_a_reserved_slot_that_is_empty(house):
    house.home.lock.codes.update({1: "1111", 8: "8080"})
    issued = await house.issue_and_set()
    assert house.home.lock.codes == {1: "1111", 8: "8080", 9: issued["code"]}
    assert "slot 8 holds another code" in (await house.order()).json()["detail"]
    assert await house.findings("Reserved slot 8 holds a code that belongs to no known pass")


async def test_a_slot_that_filled_up_before_the_start_is_waited_for(house):
    issued = await house.issue(starts=1, ends=5)
    house.home.lock.codes.update({8: "8080", 9: "9090"})
    house.offset_ms += 2 * HOUR_MS
    await house.code_is(issued, "slot 8 is in use, slot 9 is in use", level="warning")
    del house.home.lock.codes[9]
    await house.code_is(issued, state="set", slot=9)
    assert house.home.count() == 1


async def test_one_slot_passes_from_guest_to_guest(household):
    household.configure(slots=[8])
    async with household.running() as house:
        handover = house.at(1)
        await house.issue_and_set("First", ends_at=handover)
        second = await house.issue("Second", starts_at=handover, ends=5)
        house.offset_ms += 2 * HOUR_MS
        await house.code_is(second, state="set")
    assert house.home.lock.codes == {8: second["code"]}
    assert [call.action for call in house.home.calls] == [SET, CLEAR, SET]


async def test_slot_fifty_of_a_small_lock_is_named_and_never_written(household):
    household.configure(slots=[50])
    async with household.running() as house:
        assert "slot 50 does not exist" in (await house.order()).json()["detail"]
        assert await house.findings("Slot 50 is reserved, but the lock has no such slot")
    assert house.home.calls == []


async def test_a_duplicate_that_can_be_seen_is_named_and_not_sent(house):
    issued = await house.issue(starts=1, ends=5)
    house.home.lock.codes[2] = issued["code"]
    house.offset_ms += 2 * HOUR_MS
    await house.code_is(issued, "Slot 2 already holds the same code")
    assert house.home.calls == []


async def test_a_lock_that_drops_the_code_gets_three_attempts_until_the_owner_says(house):
    house.home.lock.obeys = False
    issued = await house.issue()
    await house.code_is(issued, "already hold", state="missing", level="error")
    await house.looked_again()
    assert house.home.count(SET) == 3
    assert await house.findings("code not in the lock")
    house.home.lock.obeys = True
    await house.do(issued, "retry")
    await house.code_is(issued, state="set", sets_sent=1)


async def test_asterisks_are_no_mismatch(house):
    house.home.lock.masks = True
    issued = await house.issue_and_set()
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    assert [call.action for call in house.home.calls] == [SET, CLEAR]


async def test_a_slot_that_never_clears_gets_five_jobs_and_a_lasting_warning(household):
    async with household.running() as house:
        issued = await house.issue_and_set()
        house.home.lock.obeys, house.home.lock.masks = False, True
        await house.do(issued, "revocation")
        await house.code_is(issued, "masked code", clears_sent=5, may_still_work=True)
    async with household.running():
        await house.looked_again()
        assert house.home.count(CLEAR) == 5
        jobs = await house.told("asked to clear the code issued to Ana")
        assert len({job["reference"] for job in jobs}) == 5
        assert [finding.level for finding in await house.findings(LINGERS)] == ["error"]
        assert house.host.gauges()["passes_codes_may_still_work"] == 1
        del house.home.lock.codes[8]
        await house.code_is(issued, state="removed")
        assert not await house.findings(LINGERS)


async def test_a_lock_that_is_offline_at_the_end_uses_up_no_attempt(house):
    issued = await house.issue_and_set(ends=1)
    house.home.set_state(NODE, "dead")
    provider = house.host.providers["home"]
    await until(lambda: not provider.observation(provider.find("lock.node_2")).available)
    await house.code_is(issued, "unavailable", state="set")
    house.offset_ms += 2 * HOUR_MS
    await house.code_is(issued, "unavailable", may_still_work=True, clears_sent=0)

    async def has_ended_without_losing_the_reason():
        assert "unavailable" in (await house.findings(LINGERS))[0].detail
        return (await house.code(issued))["state"] == "ending"

    await until(has_ended_without_losing_the_reason)
    assert "Code may still work" in (await house.admin.get("/passes")).text
    house.home.set_state(NODE, "alive")
    await house.code_is(issued, state="removed", clears_sent=1)


async def test_a_code_that_someone_else_put_in_the_slot_is_left_alone(house):
    issued = await house.issue_and_set()
    house.home.lock.obeys = False

    async def replace_after_the_first_clear(call):
        house.home.lock.codes[8] = "707172"

    house.home.on_call = replace_after_the_first_clear
    await house.do(issued, "revocation")
    await house.code_is(issued, state="replaced", may_still_work=False)
    await house.slot_is(8, "stray")
    assert house.home.count(CLEAR) == 1


async def test_a_pass_that_waits_for_a_slot_again_does_not_keep_the_lock_busy(household):
    household.configure(slots=[8], retry_s=0.3)
    async with household.running() as house:
        issued = await house.issue_and_set()
        house.home.lock.codes[8] = "707172"
        await house.code_is(issued, state="replaced")
        reads, lock = [], house.home.lock
        lock._read = lambda slot, read=lock._read: reads.append(slot) or read(slot)
        await house.do(issued, "retry")
        await house.code_is(issued, "slot 8 is in use", state="waiting")
        reads.clear()
        await anyio.sleep(1.5)
        assert reads.count(8) <= 16  # Pauses that double from 0.02 s, for the code and the survey.


async def test_a_code_that_was_also_typed_into_another_slot_is_not_called_removed(household):
    async with household.running() as house:
        issued = await house.issue_and_set()
        house.home.lock.codes.update({2: issued["code"], 3: issued["code"]})
        await house.do(issued, "revocation")
        await house.code_is(issued, "same code", state="copied", slot=2, may_still_work=True)
        assert await house.told("The code issued to Ana was also seen in slot 2")
        await house.issue_and_set("Next")
    async with household.running():
        assert [finding.level for finding in await house.findings(LINGERS)] == ["error"]
        await until(lambda: house.host.gauges()["passes_codes_may_still_work"] == 1)
        assert (await house.admin.delete(f"/v1/passes/{issued['id']}")).status_code == 409
        del house.home.lock.codes[2]
        await house.code_is(issued, state="copied", slot=3)
        del house.home.lock.codes[3]
        await house.code_is(issued, state="removed", may_still_work=False)
    assert [(call.action, call.data["code_slot"]) for call in house.home.calls] == [
        (SET, 8),
        (CLEAR, 8),
        (SET, 8),
    ]


async def test_a_code_typed_in_while_the_gateway_was_off_is_not_called_unused(household):
    async with household.running() as house:
        issued = await house.issue(starts=1, ends=2)
    house.home.lock.codes[2] = issued["code"]
    house.offset_ms += 3 * HOUR_MS
    house.home.set_state(NODE, "dead")
    async with household.running():
        await until(lambda: house.findings("cannot be read"))
        house.home.set_state(NODE, "alive")
        await house.code_is(issued, state="copied", slot=2, may_still_work=True)
        await house.do(issued, "dismissal", lock=LOCK)
        assert not await house.findings(LINGERS)
    assert house.home.calls == []


async def test_a_code_that_was_never_set_does_not_wait_for_a_lock_that_is_gone(house):
    issued = await house.issue(starts=1, ends=2)
    house.home.remove("lock.node_2")
    await until(lambda: "lock.node_2" not in house.host.providers["home"].targets)
    await house.do(issued, "revocation")
    await house.code_is(issued, state="unused")


async def test_a_code_that_never_showed_is_cleared_all_the_same(house):
    house.home.lock.obeys = False
    issued = await house.issue()
    await house.code_is(issued, state="missing")
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    assert house.home.count(CLEAR) == 1


async def test_a_set_with_no_answer_is_read_back_and_not_sent_again(house):
    house.home.fault = "cut"
    issued = await house.issue_and_set()
    assert (await house.told("asked to set"))[0]["stage"] == "unknown"
    assert (house.home.lock.codes, house.home.count()) == ({8: issued["code"]}, 1)


async def test_a_code_that_was_taken_out_by_hand_is_not_put_back(house):
    issued = await house.issue_and_set()
    del house.home.lock.codes[8]
    await house.code_is(issued, "now reads empty", state="missing")
    await house.looked_again()
    assert house.home.count() == 1


async def test_revoking_the_grant_set_from_elsewhere_ends_the_whole_pass(house):
    issued = await house.issue_and_set()
    await house.host.write(lambda tx: house.host.grants.revoke(tx, issued["caller"], by="api:x"))
    await house.code_is(issued, state="removed")
    assert (await house.visit(issued)).status_code == 403


async def test_a_slot_that_is_no_longer_reserved_is_still_cleared(house):
    issued = await house.issue_and_set()
    house.configure(slots=[])
    await house.host.ask("reload", object)
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    assert house.home.lock.codes == {}


async def test_the_owner_hears_beforehand_that_a_coming_guest_has_no_slot_left(house):
    await house.issue(starts=24, ends=48)
    assert not await house.findings("cannot be set")
    house.configure(slots=[])
    await house.host.ask("reload", object)
    assert await house.findings("cannot be set")


async def test_the_owner_can_dismiss_the_warning_of_a_lock_that_is_gone(house):
    issued = await house.issue_and_set()
    assert (await house.do(issued, "dismissal", lock=LOCK)).status_code == 409
    house.home.remove("lock.node_2")
    await until(lambda: "lock.node_2" not in house.host.providers["home"].targets)
    await house.do(issued, "revocation")
    await house.code_is(issued, "no such lock", may_still_work=True)
    await house.do(issued, "dismissal", lock=LOCK)
    assert not await house.findings(LINGERS)
    assert "api:admin" in (await house.told("marked as gone"))[0]["detail"]


async def test_only_a_reserved_slot_of_no_pass_can_be_cleared_by_hand(house):
    await house.issue_and_set()
    house.home.lock.codes.update({1: "1111", 9: "9090"})
    statuses = [
        (await house.admin.post("/v1/slot-clearings", json={"lock": LOCK, "slot": n})).status_code
        for n in (1, 8, 9)
    ]
    assert statuses == [404, 409, 200]
    assert house.home.lock.codes.keys() == {1, 8}


@pytest.mark.parametrize(
    ("capability", "more"), [(f"{SET}.v1", {"usercode": "707172"}), (f"{CLEAR}.v1", {})]
)
async def test_no_grant_reaches_a_slot_that_is_reserved_or_still_held(house, capability, more):
    listed = {"code_slot": (3, 8, 9)} | {key: (value,) for key, value in more.items()}
    grant = Grant(who="api:admin", capability=capability, targets=(LOCK,), arguments=listed)
    await house.host.write(
        lambda tx: house.host.grants.put(tx, GrantSet(id="own:1", grants=(grant,)), by="api:admin")
    )
    job_ids = count()

    async def refusal(slot):
        job = {"job_id": f"job-{next(job_ids)}", "capability": capability, "target": LOCK}
        answer = await house.admin.post(
            "/v1/jobs", json=job | {"arguments": {"code_slot": slot, **more}}
        )
        return answer.json()["failure_code"]

    issued = await house.issue_and_set()
    assert [await refusal(slot) for slot in (3, 8, 9)] == [None, "SLOT_CONFLICT", "SLOT_CONFLICT"]
    house.configure(slots=[])
    await house.host.ask("reload", object)
    assert [await refusal(slot) for slot in (8, 9)] == ["SLOT_CONFLICT", None]
    assert house.home.lock.codes[8] == issued["code"]
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")

    async def freed():
        return await refusal(8) is None

    await until(freed)


async def test_neither_code_nor_link_is_stored_logged_or_shown_again(house, caplog):
    caplog.set_level(logging.DEBUG, "onceward")
    house.config.write_text(
        house.config.read_text().replace("retry_s", "code_length = 10\nretry_s")
    )
    await house.host.ask("reload", object)
    house.home.fault = "error"
    issued = await house.issue_and_set()
    await house.press(issued)
    house.home.press_keypad(8)
    await house.told("was used")
    paths = ("/v1/passes", "/passes", "/timeline", "/v1/timeline.csv", "/metrics")
    shown = "".join([(await house.admin.get(path)).text for path in paths])
    assert len(issued["code"]) == 10
    for secret in (issued["code"], secret_of(issued)):
        assert secret not in shown + caplog.text
        assert secret.encode() not in house.stored()
