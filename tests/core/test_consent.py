"""A yes allows one job, for one caller, device and set of arguments, within its grant."""

import anyio
import pytest

from onceward import Outcome, Refusal
from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from tests.core import heating
from tests.core.heating import HALL, PROGRAM
from tests.core.rig import HOUR_MS, LAMP, PLUG, POWER, grant, request
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

REQUIRED = "CONSENT_REQUIRED"
ASKING = grant(LAMP, PLUG, more="ask = true")


@pytest.fixture
def rig(rig):
    rig.configure(ASKING)
    return rig


async def allowed(rig, job=0, *arguments, **more):
    """Send a job, and say yes to it."""
    refused = await rig.send(job, *arguments, **more)
    assert (refused.stage, refused.failure_code) == ("edge-rejected", REQUIRED)
    return await rig.host.consents.decide(refused.consent, allow=True, by="api:admin")


async def states(rig):
    return [each.state for each in reversed(await rig.host.consents.all())]


async def test_a_yes_causes_nothing_and_then_allows_exactly_one_job(rig):
    async with rig.open() as host:
        yes = await allowed(rig)
        assert (yes.sentence, rig.home.calls) == ("switch light.lamp on", [])
        assert await rig.code(0) == REQUIRED, "a repeat of the first job gets its old receipt"
        receipts = [await each for each in [rig.send(job) for job in (1, 2, 3)]]
        assert [each.failure_code for each in receipts] == [None, REQUIRED, REQUIRED]
        assert receipts[0].consent == yes.id
        assert (await host.consents.get(yes.id)).job_id == "test:1"
        await host.consents.decide(yes.id, allow=True, by="api:admin")
        assert await rig.code(4) == REQUIRED
        entries = await host.history.entries("changes", mentioning=yes.id)
    assert [each.kind for each in entries] == ["consent.allowed", "consent.asked"]
    assert len(rig.home.calls) == 1


async def test_a_yes_is_for_one_caller_device_and_set_of_arguments(rig):
    rig.configure(ASKING + grant(LAMP, who="test:other", more="ask = true"))
    async with rig.open():
        await allowed(rig)
        assert await rig.code(1, value=False) == REQUIRED
        assert await rig.code(2, PLUG) == REQUIRED
        assert await rig.code(3, caller="test:other") == REQUIRED
        assert await rig.code(4, on_behalf_of="test:someone") == REQUIRED
        rig.home.host.set_topology([target("light.lamp", id="new")])
        await rig.host.ask("targets.repin", str, target=LAMP)
        assert await rig.code(5) == REQUIRED
    assert rig.home.calls == []


async def test_repeats_are_one_question_and_open_questions_are_bounded(rig):
    async with rig.open() as host:
        assert len({(await rig.send(job)).consent for job in range(3)}) == 1
        codes = [await rig.code(f"x{n}", on_behalf_of=f"test:{n}") for n in range(11)]
        assert codes == [REQUIRED] * 9 + ["CONSENT_LIMIT"] * 2
        assert len(await host.consents.all("test:caller")) == 10
        assert await host.consents.all("test:other") == []


async def test_a_yes_lasts_two_minutes_and_a_question_ten(rig):
    async with rig.open() as host:
        await allowed(rig)
        rig.now_ms += 120_000
        unanswered = (await rig.send(1)).consent
        rig.now_ms += 600_000
        assert await states(rig) == ["lapsed", "lapsed"]
        with pytest.raises(Refusal, match="lapsed"):
            await host.consents.decide(unanswered, allow=True, by="api:admin")
        assert await until(lambda: host.history.entries("changes", kinds=["consent.lapsed"]))
    assert rig.home.calls == []


async def test_a_yes_is_checked_again_just_before_sending(rig):
    def lapses_during_the_commit():
        rig.now_ms += next(steps)

    steps = iter((0, 120_000))
    async with rig.open():
        await allowed(rig)
        assert await rig.code(1, precondition=lapses_during_the_commit) == "CONSENT_CLOSED"
    assert rig.home.calls == []


async def test_a_clock_that_steps_back_stretches_no_yes(rig):
    async with rig.open() as host:
        await allowed(rig)
        rig.now_ms -= HOUR_MS
        assert await rig.code(1) == "CLOCK_IN_DOUBT"
        await host.ask("clock.accept", int)
        assert await rig.code(2) == REQUIRED


async def test_a_no_is_final_for_its_question_and_takes_back_an_unused_yes(rig):
    async with rig.open() as host:
        yes = await allowed(rig)
        await host.consents.decide(yes.id, allow=False, by="api:admin")
        with pytest.raises(Refusal, match="refused already"):
            await host.consents.decide(yes.id, allow=True, by="api:admin")
        assert (await rig.code(1), await states(rig)) == (REQUIRED, ["denied", "pending"])


async def test_consent_never_goes_beyond_the_grant_and_spends_its_uses(rig):
    rig.configure(grant(LAMP, more="ask = true\nmax_uses = 1\narguments = { value = true }"))
    async with rig.open():
        assert await rig.code(1, value=False) == "ARGUMENT_DENIED"
        await allowed(rig)
        assert [await rig.code(2), await rig.code(3)] == [None, "GRANT_USED_UP"]
        assert await states(rig) == ["used"]


async def test_a_yes_dies_with_its_grant(rig):
    async with rig.open() as host:
        await allowed(rig)
        for text in ("", ASKING):
            rig.configure(text)
            await host.ask("reload", type(None))
        assert (await rig.code(1), await states(rig)) == (REQUIRED, ["lapsed", "pending"])


async def test_a_yes_is_not_given_back_when_nothing_was_sent(rig):
    async def answer(*_):
        return Outcome.not_sent("no route")

    rig.home.answer = answer
    async with rig.open():
        await allowed(rig)
        assert [await rig.code(1), await rig.code(2)] == ["PROVIDER_UNAVAILABLE", REQUIRED]


async def test_nobody_is_asked_where_another_grant_allows_it_or_the_job_would_fail(rig):
    rig.configure(ASKING + grant(LAMP, more="arguments = { value = false }"))
    async with rig.open() as host:
        assert await rig.code(1, value=False) is None
        rig.home.host.set_status(False, "cut off")
        assert await rig.code(2) == "PROVIDER_UNAVAILABLE"
        assert await host.consents.all() == []


async def test_no_check_gets_a_plain_yes_or_asks_anybody(rig):
    async with rig.open() as host:
        preview = await host.dry_run(request())
        assert (preview.allowed, preview.failure_code) == (False, REQUIRED)
        with pytest.raises(Refusal, match="consent"):
            await host.read(lambda tx: host.grants.check(tx, "test:caller", POWER, LAMP))
        assert all(each.capabilities[0].ask for each in await host.allowance("test:caller"))
        assert await host.consents.all() == []


async def test_waiting_ends_with_the_answer(rig):
    async with rig.open() as host, anyio.create_task_group() as tasks:
        asked = (await rig.send(1)).consent
        tasks.start_soon(lambda: host.consents.decide(asked, allow=False, by="api:admin"))
        assert (await host.consents.wait(asked)).state == "denied"


async def test_consent_outlasts_a_restart_and_a_restore_revives_no_used_yes(rig, tmp_path):
    async with rig.open():
        await allowed(rig)
        pending = (await rig.send(1, PLUG)).consent
    back_up(rig.data, tmp_path / "backup.zip")
    async with rig.open():
        assert await rig.code(2) is None
    restore(tmp_path / "backup.zip", rig.data, rig.now_ms)
    async with rig.open() as host:
        assert await states(rig) == ["lapsed", "suspended"]
        with pytest.raises(Refusal, match="onceward confirm"):
            await host.consents.decide(pending, allow=True, by="api:admin")
        await host.ask("restore.confirm", object)
        assert await states(rig) == ["lapsed", "pending"]
        assert await rig.code(2) == REQUIRED
    assert len(rig.home.calls) == 1


async def test_a_secret_argument_is_neither_shown_nor_stored_but_still_binds_the_yes(rig):
    def program(pin):
        return {"capability": PROGRAM, "arguments": {"mode": "eco", "pin": pin}}

    rig.plugins["heating"] = heating
    rig.home.targets.append(heating.thermostat())
    rig.configure("[plugins.heating]\n" + grant(HALL, capability=PROGRAM, more="ask = true"))
    async with rig.open():
        yes = await allowed(rig, 0, HALL, **program("4711"))
        assert "4711" not in repr([yes.sentence, yes.arguments])
        assert await rig.code(1, HALL, **program("4712")) == REQUIRED
        assert await rig.code(2, HALL, **program("4711")) is None
    assert b'"4711"' not in rig.stored_bytes()
