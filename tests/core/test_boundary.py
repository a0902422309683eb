"""A plugin changes only its own tables, and never controls the transaction."""

import shutil
from contextlib import asynccontextmanager, closing
from pathlib import Path

import apsw
import pytest
from msgspec.structs import replace

from onceward import OncewardError, Service
from tests.core.rig import LAMP, grant, grant_set, request
from tests.core.test_plugins import plugin
from tests.support.processes import onceward

pytestmark = pytest.mark.anyio

FIRST_FOLDER = Path(__file__).parents[1] / "release/data/format-01/data"


class Diary(Service):
    """Its table is not named after it."""

    migrations = ("CREATE TABLE days (id INTEGER PRIMARY KEY); INSERT INTO days VALUES (1)",)

    def add_day(self, tx):
        tx.execute("INSERT INTO days VALUES (NULL)")
        tx.remember("diary.written", True)


class Clumsy(Service):
    migrations = ("CREATE TABLE clumsy (id INTEGER PRIMARY KEY); INSERT INTO clumsy VALUES (1)",)
    after = ("diary",)


@asynccontextmanager
async def both(rig, clumsy=Clumsy):
    rig.plugins = {"diary": plugin(service=Diary), "clumsy": plugin(service=clumsy)}
    rig.configure("[plugins.diary]\n[plugins.clumsy]\n" + grant(LAMP))
    async with rig.open() as host:
        yield host.find(clumsy) and host.need(clumsy).host


def run(host, sql):
    return host.write(lambda tx: tx.rows(sql))


TRESPASSES = [
    "DELETE FROM jobs",
    "delete from main.JOBS",
    "UPDATE grant_sets SET used = 0",
    "INSERT INTO versions VALUES ('x', 1)",
    "DELETE FROM days",
    "SELECT 1; DELETE FROM jobs",
    "WITH one AS (SELECT 1) DELETE FROM jobs RETURNING id",
    "DROP TABLE jobs",
    "DROP INDEX jobs_open",
    "ALTER TABLE jobs RENAME TO clumsy_jobs",
    "ALTER TABLE days ADD b",
    "CREATE UNIQUE INDEX clumsy_one ON jobs (caller)",
    "CREATE TEMP TABLE jobs (id)",
    "CREATE TEMP VIEW jobs AS SELECT 1",
    "CREATE TRIGGER t AFTER INSERT ON jobs BEGIN SELECT RAISE(IGNORE); END",
    "CREATE TEMP TRIGGER t AFTER INSERT ON main.jobs BEGIN SELECT 1; END",
    "CREATE TRIGGER t AFTER DELETE ON clumsy BEGIN DELETE FROM jobs; END; DELETE FROM clumsy",
    "CREATE VIEW v AS SELECT 1 a;"
    " CREATE TRIGGER t INSTEAD OF DELETE ON v BEGIN DELETE FROM jobs; END; DELETE FROM v",
    "CREATE TABLE clumsy_jobs (job REFERENCES jobs)",
    "ALTER TABLE clumsy ADD day REFERENCES days ON DELETE CASCADE",
    "COMMIT",
    "END",
    "ROLLBACK",
    "SAVEPOINT work",
    "RELEASE work",
    "ROLLBACK TO work",
    "INSERT OR ROLLBACK INTO clumsy VALUES (1)",
    "CREATE TABLE clumsy_once (a UNIQUE ON CONFLICT ROLLBACK)",
    "CREATE TRIGGER t AFTER DELETE ON clumsy BEGIN SELECT RAISE(ROLLBACK, 'no'); END",
    "ATTACH ':memory:' AS other",
    "PRAGMA synchronous = OFF",
    "PRAGMA writable_schema = ON",
    "PRAGMA query_only = ON",
    "PRAGMA max_page_count = 1",
]
DENIED = "belongs to|cannot control|cannot refer"


async def test_a_plugin_cannot_make_a_job_act_twice_or_touch_what_is_anothers(rig):
    async with both(rig) as host:
        assert await rig.code() is None
        schema = await run(host, "SELECT * FROM sqlite_schema")
        for sql in TRESPASSES:
            for write in (host.write, host.erase):
                with pytest.raises(ValueError, match=DENIED):
                    await write(lambda tx, sql=sql: tx.execute(sql))
        assert await run(host, "SELECT * FROM sqlite_schema") == schema
        assert await run(host, "SELECT * FROM days") == [(1,)]
        assert [await rig.code(), await rig.code(2)] == [None, None]
    assert len(rig.home.calls) == 2


async def test_every_table_of_the_core_is_closed_even_to_the_embedding_program(rig):
    async with rig.open() as host:
        tables = await run(host, "SELECT name FROM sqlite_schema WHERE type = 'table'")
        assert ("jobs",) in tables
        for (table,) in tables:
            if not table.startswith("sqlite_"):
                with pytest.raises(ValueError, match="belongs to onceward"):
                    await run(host, f"DELETE FROM {table}")


async def test_a_statement_that_its_owner_has_just_run_is_still_denied(rig):
    async with both(rig) as host:
        diary = host.need(Diary).host
        for sql in ("DELETE FROM days WHERE 0", "SELECT 1; DELETE FROM days WHERE 0"):
            await run(diary, sql)
            with pytest.raises(ValueError, match="belongs to diary"):
                await run(host, sql)
        with pytest.raises(ValueError, match="belongs to onceward"):
            await host.write(lambda tx: tx.execute("REPLACE INTO facts VALUES (?, ?)", "a", b"1"))


async def test_a_plugin_does_as_it_likes_with_its_own(rig):
    async with both(rig) as host:
        for sql in (
            "CREATE TABLE notes (id INTEGER PRIMARY KEY AUTOINCREMENT, text,"
            " parent REFERENCES clumsy ON DELETE CASCADE); INSERT INTO clumsy VALUES (2)",
            "CREATE INDEX notes_text ON notes (text); INSERT INTO notes VALUES (1, 'rollback', 1)",
            "CREATE TRIGGER t AFTER DELETE ON notes BEGIN INSERT INTO clumsy VALUES (7); END",
            "CREATE VIRTUAL TABLE words USING fts5(text); INSERT INTO words VALUES ('a')",
            "PRAGMA table_info(jobs); PRAGMA foreign_keys = OFF; SELECT * FROM jobs, days",
            "ALTER TABLE notes RENAME TO jottings; INSERT INTO words VALUES ('b')",
        ):
            await run(host, sql + "; UPDATE clumsy SET id = id")
        await run(host, "DELETE FROM clumsy WHERE id = 1")
        assert await run(host, "SELECT * FROM clumsy") == [(2,), (7,)]
    async with both(rig) as host:
        with pytest.raises(ValueError, match="belongs to clumsy"):
            await run(host.need(Diary).host, "DELETE FROM jottings")
        await run(host, "DROP TABLE jottings; DROP TABLE words")


async def test_grants_the_audit_and_anothers_methods_work_in_one_transaction(rig):
    async with both(rig) as host:

        def work(tx):
            tx.execute("INSERT INTO clumsy VALUES (2)")
            host.grants.put(tx, grant_set(), by="clumsy")
            tx.audit("clumsy.wrote")
            host.need(Diary).add_day(tx)

        await host.write(work)
        assert await run(host, "SELECT count(*) FROM days") == [(2,)]
        assert await rig.code(target="home/switch.plug") is None
        with pytest.raises(ValueError, match="belongs to diary"):
            await run(host, "INSERT INTO days VALUES (NULL)")


async def test_a_plugin_remembers_under_no_key_of_the_core_or_another(rig):
    async with both(rig) as host:
        for key in ("onceward.restore_unconfirmed", "diary.written"):
            with pytest.raises(ValueError, match="belongs to"):
                await host.write(lambda tx, key=key: tx.remember(key, False))
        for key in ("clumsy.seen", "last.seen", "power.seen", "diary"):
            await host.write(lambda tx, key=key: tx.remember(key, 1))
            assert await host.read(lambda tx, key=key: tx.recall(key, int)) == 1


async def test_deferred_work_reads_and_on_final_are_held_too(rig):
    denials = []

    def attempt(sql):
        def work(tx, *_):
            with pytest.raises(ValueError, match=DENIED):
                tx.execute(sql)
            denials.append(sql)

        return work

    async with both(rig) as host:
        host.write_later(attempt("DELETE FROM jobs"))
        source = host.add_source("clumsy", attempt("DELETE FROM audit"))
        await source.submit(replace(request(caller="clumsy:me"), job_id="clumsy:1", context=b"x"))
        await host.read(attempt("COMMIT; CREATE TEMP TABLE jobs (id)"))
        kept = await host.write(lambda tx: tx)
        with pytest.raises(ValueError, match="after its work has returned"):
            kept.execute("DELETE FROM clumsy")
    assert len(denials) == 3


@pytest.mark.parametrize(
    "script", ["DELETE FROM days", "COMMIT", "CREATE TABLE b (a REFERENCES jobs)"]
)
async def test_a_migration_that_trespasses_is_undone_and_named(rig, script):
    async with both(rig):
        pass
    newer = type(
        "Newer", (Clumsy,), {"migrations": (*Clumsy.migrations, "DELETE FROM clumsy", script)}
    )
    async with both(rig, newer):
        assert "its migration failed" in (await rig.host.ask("faults", dict))["clumsy"]
        assert await run(rig.host, "SELECT * FROM days, clumsy") == [(1, 1)]


async def test_a_restored_hook_that_trespasses_stops_the_start(rig):
    class Forgetful(Clumsy):
        def restored(self, tx):
            tx.execute("UPDATE grant_sets SET suspended = 0")

    async with both(rig):
        pass
    rig.config.write_text("")
    for command in (["backup"], ["restore", "--accept-clock"]):
        result = onceward(*command, rig.folder / "backup.zip", "-c", rig.config)
        assert result.returncode == 0, result.stderr
    with pytest.raises(OncewardError, match=r"clumsy.*grant_sets belongs to onceward"):
        async with both(rig, Forgetful):
            pass


def _as_first_released(rig, *scripts):
    """The first release's data folder, in which each plugin had run its one migration."""
    shutil.copytree(FIRST_FOLDER, rig.data)
    with closing(apsw.Connection(str(rig.data / "onceward.db"))) as connection:
        for name, script in zip(("diary", "clumsy"), scripts, strict=True):
            connection.execute(script)
            connection.execute("INSERT INTO versions VALUES (?, 1)", (f"plugin {name}",))


async def test_tables_from_before_the_boundary_keep_their_owner_whatever_their_names(rig):
    _as_first_released(rig, *Diary.migrations, Clumsy.migrations[0] + "; CREATE TABLE adhoc (a)")
    async with both(rig) as host:
        await run(host.need(Diary).host, "INSERT INTO days VALUES (2)")
        await run(host, "INSERT INTO adhoc VALUES (1)")
        with pytest.raises(ValueError, match="belongs to diary"):
            await run(host, "DELETE FROM days")
    rig.configure("[plugins.clumsy]\n")
    async with rig.open() as host:
        with pytest.raises(ValueError, match="belongs to diary"):
            await run(host.need(Clumsy).host, "DELETE FROM days")


async def test_an_old_foreign_key_to_anothers_table_still_cascades(rig):
    script = (
        "CREATE TABLE tied (day REFERENCES days ON DELETE CASCADE); INSERT INTO tied VALUES (1)"
    )
    _as_first_released(rig, *Diary.migrations, script)
    async with both(rig, type("Tied", (Clumsy,), {"migrations": (script,)})) as host:
        await run(host.need(Diary).host, "DELETE FROM days")
        assert await run(host, "SELECT * FROM tied") == []


async def test_a_rollback_is_told_from_the_same_words_in_a_text_or_comment(rig):
    async with both(rig) as host:
        quoting = "SELECT 'upgrade or rollback' -- commit or rollback"
        assert await run(host, quoting) == [("upgrade or rollback",)]
        with pytest.raises(ValueError, match="cannot control"):
            await run(host, "INSERT /* it's */ OR /* why not */ ROLLBACK INTO clumsy VALUES (1)")
