import anyio
import pytest

from onceward import Observation, Outcome, Refusal, Stage, Traits
from tests.core.rig import LAMP, PLUG, START_MS, grant, request
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_a_repeat_gets_the_stored_receipt_and_a_conflict_changes_nothing(rig):
    async with rig.open():
        first, second = [await job for job in (rig.send(), rig.send())]
    async with rig.open() as host:
        assert first == second == await rig.send()
        with pytest.raises(Refusal) as conflict:
            await rig.send(value=False)
        assert await host.history.receipt("test:1") == first
    assert conflict.value.code == "DIGEST_CONFLICT"
    assert (first.stage, first.physical_outcome) == ("provider-accepted", "unknown")
    assert rig.home.calls == [("light.lamp", {"on": True})]


async def test_the_attempt_is_committed_before_the_call(rig):
    async def answer(*_):
        seen.extend(await rig.host.history.entries("jobs"))
        return Outcome.accepted()

    seen, rig.home.answer = [], answer
    async with rig.open():
        await rig.send()
    assert [entry.kind for entry in seen] == ["job.attempted"]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"target": PLUG}, "CAPABILITY_DENIED"),
        ({"caller": "test:other"}, "CAPABILITY_DENIED"),
        ({"target": "home/light.missing"}, "TARGET_NOT_FOUND"),
        ({"target": "elsewhere/light.lamp"}, "TARGET_NOT_FOUND"),
        ({"capability": "device.reboot.v1"}, "CAPABILITY_UNKNOWN"),
        ({"value": "false"}, "INVALID_ARGUMENTS"),
        ({"value": 1}, "INVALID_ARGUMENTS"),
        ({"arguments": {}}, "INVALID_ARGUMENTS"),
        ({"arguments": {"value": True, "entity_id": "all"}}, "INVALID_ARGUMENTS"),
        ({"expires_at_ms": START_MS}, "MESSAGE_EXPIRED"),
    ],
)
async def test_a_bad_request_is_rejected_with_its_reason(rig, change, code):
    async with rig.open():
        receipt = await rig.send(**change)
    assert (receipt.stage, receipt.failure_code, rig.home.calls) == ("edge-rejected", code, [])


@pytest.mark.parametrize(
    "change",
    [
        {"job": "x" * 401},
        {"job": "two words"},
        {"target": "home/a\nb"},
        {"value": float("nan")},
        {"value": "x" * 70_000},
        {"value": "\ud800"},
        {"expires_at_ms": 2**63},
    ],
)
async def test_a_malformed_request_claims_no_id(rig, change):
    async with rig.open():
        with pytest.raises(Refusal) as refused:
            await rig.send(**change)
        assert (refused.value.code, await rig.code()) == ("INVALID_REQUEST", None)


async def test_a_source_speaks_only_under_its_prefix(rig):
    async with rig.open():
        with pytest.raises(ValueError, match="start with test:"):
            rig.send(caller="cloud:owner")


@pytest.mark.parametrize(
    "unfit",
    [
        target("light.lamp", id=None),
        target("light.lamp", excluded="it runs a shell command"),
        target("light.lamp", traits=Traits(kind="switch", category="config")),
        target("light.lamp", traits=Traits(kind="switch", category="diagnostic")),
    ],
)
async def test_an_excluded_target_takes_no_job_though_granted(rig, unfit):
    rig.home.targets = [unfit]
    async with rig.open():
        assert (await rig.code(), rig.home.calls) == ("TARGET_EXCLUDED", [])


async def test_what_is_unavailable_is_refused_and_not_queued(rig):
    async with rig.open():
        rig.home.host.observe("light.lamp", Observation(available=False, observed_at_ms=1))
        assert await rig.code(1) == "TARGET_UNAVAILABLE"
        rig.home.host.set_status(False)
        assert await rig.code(2) == "PROVIDER_UNAVAILABLE"
    assert rig.home.calls == []


async def _raises(*_):
    raise OSError


async def _answers_nonsense(*_):
    return True


async def _is_not_final(*_):
    return Outcome(Stage.EDGE_ACCEPTED, None, "")


@pytest.mark.parametrize("answer", [_raises, _answers_nonsense, _is_not_final])
async def test_a_faulty_adapter_gives_unknown_and_no_retry(rig, answer):
    rig.home.answer = answer
    async with rig.open():
        assert [(await rig.send()).stage for _ in range(2)] == ["unknown"] * 2
    assert len(rig.home.calls) == 1


async def test_jobs_keep_their_order_per_target_and_pass_a_stalled_one(rig):
    rig.configure(grant(LAMP, PLUG))
    async with rig.open():
        release = rig.stall()
        waiting = [rig.send(number, value=number % 3 == 0) for number in range(9)]
        assert await rig.code("plug", PLUG) is None
        assert len(rig.home.calls) == 2
        release.set()
        for job in waiting:
            await job
    lamp = [data["on"] for name, data in rig.home.calls if name == "light.lamp"]
    assert lamp == [True, False, False] * 3


async def test_a_full_queue_refuses(rig):
    async with rig.open():
        release = rig.stall()
        waiting = [rig.send(number) for number in range(64)]
        assert await rig.code("one-more") == "QUEUE_FULL"
        release.set()
        assert {(await job).stage for job in waiting} == {"provider-accepted"}


@pytest.mark.parametrize(
    "code", ["MESSAGE_EXPIRED", "CAPABILITY_DENIED", "STALE", "TARGET_REPLACED"]
)
async def test_a_waiting_job_is_checked_again_on_its_turn(rig, code):
    def precondition():
        if stale:
            raise Refusal("STALE", "The source has moved on.")

    stale = False
    async with rig.open() as host:
        release = rig.stall()
        rig.send(1)
        second = rig.send(2, expires_at_ms=START_MS + 10, precondition=precondition)
        await until(lambda: rig.home.calls)
        await until(lambda: host.history.receipt("test:2"))
        if code == "MESSAGE_EXPIRED":
            rig.now_ms += 10
        elif code == "CAPABILITY_DENIED":
            rig.configure("")
            await host.ask("reload", type(None))
        elif code == "TARGET_REPLACED":
            rig.home.host.set_topology([target("light.lamp", id="another")])
        stale = code == "STALE"
        release.set()
        assert ((await second).failure_code, len(rig.home.calls)) == (code, 1)


async def test_a_caller_who_leaves_does_not_cut_the_job_short(rig):
    async with rig.open():
        release = rig.stall()
        with anyio.move_on_after(0):
            await rig.send()
        release.set()
        assert (await rig.code(), len(rig.home.calls)) == (None, 1)


async def test_a_stop_finishes_the_call_in_flight_and_sends_no_more(rig):
    async def answer(*_):
        await until(refuses_new_jobs)
        return Outcome.accepted()

    async def refuses_new_jobs():
        try:
            await rig.send("probe", PLUG)
        except Refusal as refusal:
            return refusal.code == "SHUTTING_DOWN"

    rig.home.answer = answer
    async with rig.open():
        jobs = [rig.send(1), rig.send(2)]
        await until(lambda: rig.home.calls)
    assert [(await job).failure_code for job in jobs] == [None, "SHUTTING_DOWN"]


async def test_a_dry_run_calls_nothing_and_uses_nothing_up(rig):
    rig.configure(grant(LAMP, more='name = "once"\nmax_uses = 1'))
    async with rig.open() as host:
        preview = await host.dry_run(request())
        assert (preview.allowed, preview.grant, preview.operation) == (True, "file:once", "power")
        assert (rig.home.calls, await host.history.receipts()) == ([], [])
        assert await rig.code() is None
        assert (await host.dry_run(request())).failure_code == "GRANT_USED_UP"


async def test_a_job_submitted_just_before_a_stop_ends_with_a_true_receipt(rig):
    async with rig.open():
        answers = [rig.send(), rig.send()]
    assert [(await answer).stage for answer in answers] == ["provider-accepted"] * 2
    assert len(rig.home.calls) == 1


async def test_a_stop_refuses_a_waiting_job_without_waiting_for_the_one_ahead(rig):
    release = rig.stall()

    async def release_once_refused():
        assert (await second).failure_code == "SHUTTING_DOWN"
        release.set()

    async with anyio.create_task_group() as tasks, rig.open():
        first, second = rig.send(1), rig.send(2)
        await until(lambda: rig.home.calls)
        tasks.start_soon(release_once_refused)
    assert (await first).stage == "provider-accepted"
    assert len(rig.home.calls) == 1


async def test_an_unknown_outcome_is_logged_and_is_a_finding_for_a_day(rig, caplog):
    async def answer(*_):
        return Outcome.unknown("The line went dead.")

    rig.home.answer = answer
    async with rig.open() as host:
        await rig.send(1)
        await rig.send(1)
        (finding,) = await host.findings()
        rig.now_ms += 24 * 3_600_000 + 1
        assert await host.findings() == []
    assert "1 job(s)" in finding.detail and "home/light.lamp" in finding.detail
    assert caplog.text.count("The outcome of job test:1 is unknown") == 1
