"""Both kinds of Z-Wave lock, behind the real driver and real Home Assistant."""

import asyncio
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.core.rig import grant
from tests.passes.household import HOUR_MS
from tests.passes.stays import OWNERS, Stays
from tests.support.waiting import until
from tests.support.zwave import DISABLED, NOT_OFFERED, UserCodeLock, UserCredentialLock


@asynccontextmanager
async def holding_sets(url, released):
    """The address of a proxy in which each call to set a code waits until `released` is set.

    Other calls then wait for its answer. A reading between a new user and its PIN would have the
    slot cleared with the code never seen, and the warning would rightly stay for ten minutes.
    """
    copies, no_set_runs = [], asyncio.Event()
    no_set_runs.set()

    async def serve(requests, client):
        replies, home = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        is_set = False

        async def forward():
            nonlocal is_set
            with suppress(OSError):
                while data := await requests.read(65536):
                    if data.startswith(b"POST /api/services/zwave_js/set_"):
                        await released.wait()
                        is_set = True
                        no_set_runs.clear()
                    elif not is_set:
                        await no_set_runs.wait()
                    home.write(data)
            await no_set_runs.wait()  # What is held arrives although its sender has hung up.
            home.close()

        async def answer():
            with suppress(OSError):
                while data := await replies.read(65536):
                    if is_set:
                        no_set_runs.set()
                    client.write(data)
            client.close()

        copies.append(asyncio.gather(forward(), answer()))

    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        server.close()
        await asyncio.wait_for(asyncio.gather(*copies), 10)


class ZWaveStays(Stays):
    async def test_a_set_held_up_until_after_its_revocation_is_cleared(self, household, lock, lab):
        released = asyncio.Event()
        async with holding_sets(lab.url, released) as url:
            adapter = household.home.adapter_table(household.folder).replace(lab.url, url)
            household.configure(retry_s=1, adapter=f"{adapter}timeout_s = 2\n")
            async with household.running() as house:
                issued = await house.issue(targets=[])
                await house.code_is(issued, sets_sent=1)
                await house.do(issued, "revocation")
                await house.code_is(issued, "may still arrive", may_still_work=True)
                assert lock.codes() == OWNERS
                released.set()
                await until(lambda: lock.codes() == OWNERS | {8: issued["code"]})
                await house.code_is(issued, state="removed", may_still_work=False)
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)

    async def test_a_job_for_the_other_kind_is_refused_unsent(self, household, lock):
        jobs = [
            {"capability": f"zwave_js.{name}.v1", "target": household.lock, "arguments": arguments}
            for name, arguments in zip(
                self.others, ({"code_slot": 1, "usercode": "234200"}, {"code_slot": 1}), strict=True
            )
        ]
        listed = ('{ code_slot = [1], usercode = ["234200"] }', "{ code_slot = [1] }")
        grants = (
            grant(
                household.lock,
                who="api:admin",
                capability=job["capability"],
                more=f"arguments = {each}",
            )
            for job, each in zip(jobs, listed, strict=True)
        )
        household.configure(slots=(), extra="".join(grants))
        async with household.running() as house:
            for job in jobs:
                (warning,) = (await house.admin.post("/v1/dry-runs", json=job)).json()["warnings"]
                assert "which takes zwave_js." in warning
                sent = await house.admin.post("/v1/jobs", json=job | {"job_id": job["capability"]})
                receipt = sent.json()
                assert receipt["stage"] == "edge-rejected"
                assert "is not a Z-Wave User C" in receipt["detail"]
        assert (lock.codes(), len(lock.users())) == (OWNERS, 1)


class TestUserCode(ZWaveStays):
    others = ("set_user_pin", "delete_user")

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


class TestUserCredential(ZWaveStays):
    others = ("set_lock_usercode", "clear_lock_usercode")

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
