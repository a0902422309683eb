import pytest

from onceward import Outcome, Rate, Refusal
from tests.core.rig import HOUR_MS, LAMP, PLUG, START_MS, grant
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_a_grant_holds_from_its_start_until_just_before_its_end(rig):
    async with rig.open():
        await rig.put(starts_at_ms=START_MS + 10, ends_at_ms=START_MS + 20)
        codes = []
        for offset in (9, 10, 19, 20):
            rig.now_ms = START_MS + offset
            codes.append(await rig.code(offset, PLUG))
    assert codes == ["GRANT_NOT_STARTED", None, None, "GRANT_ENDED"]


async def test_racing_jobs_cannot_overspend_a_grant(rig):
    rig.configure(grant(LAMP, PLUG, more="max_uses = 3"))
    async with rig.open():
        jobs = [rig.send(number, (LAMP, PLUG)[number % 2]) for number in range(10)]
        codes = [(await job).failure_code for job in jobs]
    assert (codes.count("GRANT_USED_UP"), len(rig.home.calls)) == (7, 3)


@pytest.mark.parametrize(
    ("outcome", "used"), [(Outcome.unknown("?"), 1), (Outcome.not_sent("no route"), 0)]
)
async def test_a_use_is_spent_unless_nothing_was_sent(rig, outcome, used):
    async def answer(*_):
        return outcome

    rig.home.answer = answer
    async with rig.open() as host:
        await rig.put(max_uses=5)
        await rig.send(1, PLUG)
        await rig.send(1, PLUG)
        assert (await host.read(lambda tx: host.grants.get(tx, "test:set"))).used == used


async def test_a_rate_limit_outlasts_a_restart_and_then_frees_up(rig):
    async with rig.open():
        await rig.put(rate=Rate(2, 60))
        assert [await rig.code(job, PLUG) for job in (1, 2)] == [None, None]
    async with rig.open():
        assert await rig.code(3, PLUG) == "RATE_LIMITED"
        rig.now_ms += 60_000
        assert await rig.code(4, PLUG) is None


async def test_pinned_values_are_the_only_ones_allowed(rig):
    rig.configure(grant(LAMP, more="arguments = { value = false }"))
    async with rig.open():
        assert [await rig.code(1), await rig.code(2, value=False)] == ["ARGUMENT_DENIED", None]


async def test_a_revoked_set_cannot_be_stored_again(rig):
    async with rig.open() as host:
        await rig.put()
        await host.write(lambda tx: host.grants.revoke(tx, "test:set", by="test"))
        with pytest.raises(Refusal, match="was revoked"):
            await rig.put()
        assert await rig.code(1, PLUG) == "CAPABILITY_DENIED"


async def test_a_reload_replaces_only_the_files_grants_and_resets_no_count(rig):
    limited = grant(LAMP, more="max_uses = 1")
    rig.configure(limited)
    async with rig.open() as host:
        await rig.put()
        await rig.send(1)
        for job, text, code in ((2, "", "CAPABILITY_DENIED"), (3, limited, "GRANT_USED_UP")):
            rig.configure(text)
            await host.ask("reload", type(None))
            assert await rig.code(job) == code
        assert await rig.code(4, PLUG) is None


async def test_a_grant_follows_its_device_and_not_its_name(rig):
    async with rig.open() as host:
        await rig.send(0)
        rig.home.host.set_topology(
            [target("light.desk", id="light.lamp-id"), target("light.lamp", id="new")]
        )
        replaced = await rig.send(1)
        assert replaced.failure_code == "TARGET_REPLACED"
        assert "#light.lamp-id" in replaced.detail
        assert "#new" in replaced.detail
        assert await rig.code(2, "home/#new") == "CAPABILITY_DENIED"
        assert await rig.code(3, "home/light.desk") is None
        assert await host.ask("targets.repin", str, target=LAMP) == "home/#new"
        assert [await rig.code(4), await rig.code(5, "home/light.desk")] == [
            None,
            "CAPABILITY_DENIED",
        ]
        assert await host.history.entries("changes", kinds=["target.repinned"])


async def test_a_group_is_pinned_to_its_members_and_each_must_be_allowed(rig):
    def group(*members):
        others = [target("switch.plug"), target("switch.heater"), target("lock.door")]
        return [target("light.lamp", members=members), *others]

    rig.home.targets = group("switch.plug")
    async with rig.open() as host:
        assert await rig.code(1) is None
        rig.home.host.set_topology(group("switch.plug", "switch.heater"))
        assert await rig.code(2) == "TARGET_REPLACED"
        rig.home.host.set_topology(group("switch.plug", "lock.door"))
        await host.ask("targets.repin", str, target=LAMP)
        assert await rig.code(3) == "CAPABILITY_DENIED"


async def test_a_clock_that_steps_back_revives_nothing(rig):
    async with rig.open():
        await rig.put(ends_at_ms=START_MS + 1000)
        rig.now_ms += 2000
    rig.now_ms -= HOUR_MS
    async with rig.open() as host:
        assert await rig.code(1, PLUG) == "GRANT_ENDED"
        assert await rig.code(2, expires_at_ms=START_MS + 1000) == "MESSAGE_EXPIRED"
        assert await rig.code(3, expires_at_ms=START_MS + HOUR_MS) == "CLOCK_IN_DOUBT"
        assert await rig.code(4) is None
        times = [entry.at_ms for entry in await host.history.entries("links")]
    assert times == sorted(times, reverse=True)


async def test_the_time_is_stored_when_a_grant_lapses_on_an_idle_gateway(rig):
    async with rig.open() as host:
        await rig.put(ends_at_ms=START_MS + 1000)
        rig.now_ms += 2000
        stored = lambda tx: tx.recall("onceward.latest_time_ms", int) == rig.now_ms  # noqa: E731
        assert await until(lambda: host.read(stored))


async def test_what_a_jump_ahead_has_ended_names_the_way_back(rig):
    async with rig.open():
        await rig.put(ends_at_ms=START_MS + HOUR_MS)
        rig.now_ms += 2 * HOUR_MS
        assert "clock" not in (await rig.send(1, PLUG)).detail
        rig.now_ms = START_MS
        ended = await rig.send(2, PLUG)
        expired = await rig.send(3, expires_at_ms=START_MS + 1000)
    assert (ended.failure_code, expired.failure_code) == ("GRANT_ENDED", "MESSAGE_EXPIRED")
    assert all("`onceward clock accept`" in each.detail for each in (ended, expired))


async def test_a_jump_ahead_prunes_nothing_and_can_be_taken_back(rig):
    async with rig.open() as host:
        await rig.put(ends_at_ms=START_MS + HOUR_MS)
        first = await rig.send(1, expires_at_ms=START_MS + 1000)
        rig.now_ms += 365 * 24 * HOUR_MS
        await rig.send(2)
        assert await host.ask("prune", int) == 0
        rig.now_ms = START_MS + 1
        assert host.health().clock_in_doubt
        await host.ask("clock.accept", int)
    async with rig.open() as host:
        assert await rig.code(3, PLUG) is None
        assert await host.history.receipt("test:1") == first
        assert await host.history.entries("changes", kinds=["clock.accepted"])


async def test_only_a_name_that_never_had_a_stable_id_is_judged_by_name(rig):
    def check(name, **how):
        def work(tx):
            try:
                return rig.host.grants.check(tx, "test:caller", "device.power.set.v1", name, **how)
            except Refusal as refusal:
                return refusal.code

        return rig.host.write(work)

    async with rig.open():
        await rig.put("test:bare", "home/switch.bare", ends_at_ms=START_MS + 10)
        await rig.put("test:plug", PLUG)
        rig.home.host.set_topology([target("switch.bare", id=None), target("switch.plug", id=None)])
        assert await check("home/switch.bare") == "TARGET_EXCLUDED"
        assert await check("home/switch.bare", by_name=True) == "test:bare"
        assert await check(PLUG, by_name=True) == "TARGET_EXCLUDED"
        rig.now_ms += 10
        assert await check("home/switch.bare", by_name=True) == "GRANT_ENDED"


async def test_a_refusal_never_blames_an_older_grant_that_is_over(rig):
    async with rig.open() as host:
        await rig.put("test:first", max_uses=1)
        assert [await rig.code(n, PLUG) for n in (1, 2)] == [None, "GRANT_USED_UP"]
        rig.now_ms += 1
        await rig.put("test:second")
        await host.write(lambda tx: host.grants.revoke(tx, "test:second", by="test"))
        refused = await rig.send(3, PLUG)
        assert refused.failure_code == "CAPABILITY_DENIED"
        assert "The latest was revoked" in refused.detail
        await rig.put("test:third", max_uses=1)
        assert [await rig.code(n, PLUG) for n in (4, 5)] == [None, "GRANT_USED_UP"]
        await rig.put("test:ended", ends_at_ms=rig.now_ms + 1)
        await rig.put("test:later", starts_at_ms=START_MS + HOUR_MS, max_uses=1)
        rig.now_ms += 1
        assert await rig.code(6, PLUG) == "GRANT_NOT_STARTED"
