from contextlib import closing
from types import SimpleNamespace

import anyio
import apsw
import pytest

from onceward import OncewardError, Outcome, Refusal, Service, ask, hookimpl, open_gateway
from onceward.offline.export import export_sealed
from onceward.offline.verify import verify
from onceward.store.folder import locked, reading
from onceward.store.keys import Keys
from tests.core.rig import HOUR_MS, LAMP, PLUG, START_MS, grant
from tests.support.disk import full_disk
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def test_no_record_means_no_effect_and_a_freed_disk_needs_no_restart(rig):
    async with rig.open() as host:
        with full_disk(rig.data), pytest.raises(Refusal) as refused:
            await rig.send()
        assert (refused.value.code, rig.home.calls) == ("STORAGE_FAILED", [])
        assert not host.health().ready
        await until(lambda: host.health().ready)
        assert await rig.code() is None


async def test_an_outcome_that_cannot_be_stored_is_unknown_until_it_is(rig):
    async def answer(*_):
        disk.__enter__()
        return Outcome.accepted()

    disk, rig.home.answer = full_disk(rig.data), answer
    async with rig.open():
        try:
            first = await rig.send()
        finally:
            disk.__exit__(None, None, None)
        assert (first.stage, first.failure_code) == ("unknown", "AUDIT_INCOMPLETE")
        assert (await rig.code(), len(rig.home.calls)) == (None, 1)


async def test_an_idle_gateway_writes_nothing_for_a_quarter_of_an_hour(rig):
    async with rig.open() as host:
        await rig.send()
        await host.history.receipts()  # The first read after a commit moves a mark in the index.
        before = rig.stored_bytes()
        rig.now_ms += HOUR_MS // 4 - 1
        await anyio.sleep(2.2)  # Two rounds of housekeeping: there is no condition for "nothing".
        assert rig.stored_bytes() == before


def _make_newer(path):
    with closing(apsw.Connection(str(path))) as database:
        database.execute("UPDATE versions SET version = 99")


def _lose_a_page_of_the_ledger(path):
    """One that no start reads."""
    with closing(apsw.Connection(str(path))) as database:
        page = database.execute("SELECT rootpage FROM sqlite_schema WHERE name = 'pruned_jobs'").get
        size = database.pragma("page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(bytes(size))


async def test_doctor_finds_damage_under_a_running_gateway(rig):
    async with rig.open():
        pass
    async with rig.open() as host:
        _lose_a_page_of_the_ledger(rig.data / "onceward.db")
        found = await host.ask("findings", list, probe=True)
    assert (found[-1]["level"], "onceward restore" in found[-1]["detail"]) == ("error", True)


async def test_a_start_waits_for_a_command_but_not_for_another_gateway(rig):
    async def command(task_status):
        with locked(rig.data):
            task_status.started()
            await anyio.sleep(0.2)

    async with anyio.create_task_group() as tasks:
        await tasks.start(command)
        async with rig.open():
            with anyio.fail_after(20), pytest.raises(OncewardError, match="Another gateway"):
                async with rig.open():
                    pass


async def test_a_command_waits_for_a_gateway_that_is_starting(rig):
    rig.config.write_text("")
    answers = []

    async def command():
        answers.append(await anyio.to_thread.run_sync(ask, rig.config, "health", dict))

    async def start(_):
        tasks.start_soon(command)
        await anyio.sleep(0.5)

    service = type("Slow", (Service,), {"start": start})
    slow = SimpleNamespace(onceward_api=1, register_service=hookimpl(lambda: service))
    (rig.folder / "slow.toml").write_text("[plugins.slow]")
    async with (
        anyio.create_task_group() as tasks,
        open_gateway(rig.folder / "slow.toml", plugins={"slow": slow}),
    ):
        await until(lambda: answers)
    assert [part["name"] for part in answers[0]["parts"]] == ["slow"]


@pytest.mark.parametrize(
    ("name", "harm", "advice"),
    [
        ("onceward.db", lambda path: path.unlink(), "missing or empty"),
        ("onceward.db", lambda path: path.write_bytes(b""), "missing or empty"),
        ("onceward.db", lambda path: path.write_bytes(b"x" * 9000), "is damaged"),
        ("onceward.db", lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        ("onceward.db", _lose_a_page_of_the_ledger, "is damaged"),
        ("onceward.db", _make_newer, "newer version"),
        ("digest.key", lambda path: path.unlink(), "missing or damaged"),
    ],
)
async def test_a_harmed_folder_is_refused_with_advice_and_left_alone(rig, name, harm, advice):
    async with rig.open():
        await rig.send()
    harm(rig.data / name)
    before = rig.stored_bytes()
    with pytest.raises(OncewardError, match=advice):
        async with rig.open():
            pass
    assert rig.stored_bytes() == before


async def test_pruning_bounds_history_keeps_it_verifiable_and_revives_no_job(rig):
    names = [f"light.n{number}" for number in range(32)]
    rig.home.targets = list(map(target, names))
    limits = "[retention]\njobs = 1000\nrefusals = 1000\n"
    rig.configure(limits + grant(*(f"home/{name}" for name in names)))

    def send(number):
        expiry = START_MS + 1000 if number == 1 else None
        return rig.send(number, f"home/{names[number % 32]}", expires_at_ms=expiry)

    async with rig.open() as host:
        for job in [send(number) for number in range(1300)]:
            await job
        rig.now_ms += 8 * 24 * HOUR_MS
        await host.ask("prune", int)
        assert len(await host.history.receipts(limit=2000)) == 1000
        assert len(await host.history.entries("jobs", limit=3000)) < 2300
        assert (await send(0)).stage == "provider-accepted"
        assert (await send(1)).stage == "provider-accepted"
        assert await rig.code(1, "home/light.n1", expires_at_ms=rig.now_ms + 1000) is None
        with pytest.raises(Refusal, match="another request"):
            await rig.send(0, value=False)
    assert len(rig.home.calls) == 1300
    export_sealed(rig.data, rig.folder / "audit.jsonl", rig.now_ms)
    assert verify(rig.folder / "audit.jsonl", Keys(rig.data).public_key).entries > 2000


async def test_a_flood_of_refusals_pushes_out_only_refusals(rig):
    rig.configure("[retention]\njobs = 1000\nrefusals = 1000\n" + grant(LAMP))
    async with rig.open() as host:
        real = await rig.send("real")
        for job in [rig.send(number, PLUG) for number in range(1500)]:
            await job
        for _ in range(100_000):
            host.audit_refusal("BAD_SIGNATURE")
        await host.ask("prune", int)
        assert await host.history.receipt("test:real") == real
        assert len(await host.history.entries("jobs")) == 2
    async with rig.open() as host:
        refusals = await host.history.entries("refusals", limit=5000)
    assert len(refusals) < 1300
    assert refusals[0].details == {"code": "BAD_SIGNATURE", "unlisted": 99_980}


async def test_pruning_a_year_ahead_leaves_expiring_jobs_working_and_revives_none(rig):
    rig.configure("[retention]\nrefusals = 1000\n" + grant(LAMP))
    ahead_ms = START_MS + 365 * 24 * HOUR_MS
    async with rig.open() as host:
        rig.now_ms = ahead_ms
        for job in [rig.send(n, expires_at_ms=ahead_ms - 30 * 24 * HOUR_MS) for n in range(1010)]:
            assert (await job).failure_code == "MESSAGE_EXPIRED"
        assert await host.ask("prune", int) >= 10
        rig.now_ms = START_MS
        await host.ask("clock.accept", int)
        assert await rig.code(0, expires_at_ms=ahead_ms - 30 * 24 * HOUR_MS) == "DETAILS_PRUNED"
        assert await rig.code("new", expires_at_ms=START_MS + 1000) is None
    assert len(rig.home.calls) == 1


async def test_a_job_whose_id_version_0_1_may_have_deleted_is_turned_away(rig):
    async with rig.open():
        pass
    with closing(apsw.Connection(str(rig.data / "onceward.db"))) as database:
        fact = ("onceward.forgotten_until_ms", b"%d" % (START_MS + 9))
        database.execute("REPLACE INTO facts VALUES (?, ?)", fact)
    async with rig.open():
        with pytest.raises(Refusal, match="a later expiry, or none"):
            await rig.send(expires_at_ms=START_MS + 9)
        assert await rig.code(expires_at_ms=START_MS + 10) is None


@pytest.mark.parametrize(
    ("statement", "query"),
    [
        ("CREATE TABLE notes (text)", "SELECT count(*) FROM sqlite_schema WHERE name = 'notes'"),
        ("CREATE VIEW notes AS SELECT 1", "SELECT * FROM notes"),
    ],
)
async def test_an_awaited_write_that_changes_no_row_is_kept(rig, statement, query):
    async with rig.open() as host:
        await host.write(lambda tx: tx.execute(statement))
    with closing(apsw.Connection(str(rig.data / "onceward.db"))) as database:
        assert database.execute(query).get == 1


async def test_an_erasure_waits_for_an_older_read_and_holds_up_no_job(rig):
    async with rig.open() as host, anyio.create_task_group() as tasks:
        await host.write(lambda tx: tx.remember("test.name", "Quillon"))
        left = []

        async def erase():
            await host.erase(lambda tx: tx.remember("test.name", None))
            left.append(rig.stored_bytes().count(b"Quillon"))

        async def is_committed():
            return await host.read(lambda tx: tx.recall("test.name", str)) is None

        with reading(rig.data) as backup:
            backup.execute("BEGIN; SELECT * FROM facts").fetchall()
            tasks.start_soon(erase)
            await until(is_committed)
            assert (await rig.code(), left) == (None, [])
        assert await until(lambda: left) == [0]
