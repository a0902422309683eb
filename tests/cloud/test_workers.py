"""Workers share the fleet through the database, and carry on each other's sessions."""

import itertools
import re
import shutil
import signal
import sqlite3
import subprocess
from contextlib import AsyncExitStack, closing

import anyio
import pytest
from anyio.to_thread import run_sync

from onceward import ConfigError
from onceward_cloud import open_cloud
from onceward_cloud.store import tables
from onceward_conformance import Broker
from tests.cloud.rig import ACCEPTED, LAMP, POWER, founded, new_database, sending, succeeds
from tests.support.listening import ListeningProgram
from tests.support.processes import ONCEWARD, GatewayProcess
from tests.support.waiting import accepts, free_port, until

pytestmark = pytest.mark.anyio


async def metric(api, name):
    found = re.search(rf"^onceward_cloud_{name} (\S+)", (await api.get("/metrics")).text, re.M)
    return float(found[1]) if found else 0


async def holds(api, count):
    async def reached():
        return await metric(api, "shards") == count and (await api.get("/readyz")).is_success

    await until(reached)


async def test_another_worker_carries_a_session_on_with_no_handshake(tmp_path):
    async with Broker() as broker, founded(tmp_path, "--broker", broker.url, takeover_s=1) as site:
        async with site.worker():
            home = await site.enrol()
        async with home.running():
            async with site.worker():
                await site.ready()
                assert await site.outcome("a") == ACCEPTED
            assert (await site.cloud.gateway("flat")).online is None
            assert (await site.cloud.send("flat", "a", POWER, LAMP, {"value": True})).receipt_at_ms
            async with site.worker():
                assert await site.outcome("b") == ACCEPTED
                assert await metric(site.api, 'messages_total{kind="session-hello"}') == 0
        assert home.devices.count() == 2


async def test_an_offer_that_a_session_missed_goes_only_to_the_same_run(tmp_path):
    async with (
        Broker() as broker,
        founded(tmp_path, "--broker", broker.url, receipt_wait_s=0.05) as site,
    ):
        async with site.worker():
            home = await site.enrol()
        gateway = GatewayProcess(home.config)

        async def miss(job_id):
            await site.ready()
            gateway.process.send_signal(signal.SIGSTOP)
            assert await site.outcome(job_id) == (202, "unknown")

        async def is_answered(job_id):
            return (await site.cloud.job("flat", job_id)).receipt_at_ms

        async with site.worker():
            await run_sync(gateway.start)
            try:
                await miss("a")
                gateway.kill()
                await site.becomes(online=False)
                await run_sync(gateway.start)
                await site.ready()
                gateway.process.send_signal(signal.SIGSTOP)
                await broker.restart()
                await until(lambda: is_sent(site, "b"))
                gateway.process.send_signal(signal.SIGCONT)
                await until(lambda: is_answered("b"))
                assert await site.outcome("a") == (202, "unknown")
            finally:
                gateway.kill()
        assert home.devices.count() == 1


async def is_sent(site, job_id):
    return await site.outcome(job_id) == (202, "unknown")


async def test_heartbeats_write_nothing_and_silence_takes_a_gateway_offline(tmp_path):
    async with founded(tmp_path, heartbeat_s=0.2, takeover_s=60) as site, site.worker():
        gateway = GatewayProcess((await site.enrol()).config)
        await run_sync(gateway.start)
        try:
            await site.ready()
            with closing(sqlite3.connect(site.config.with_name("cloud.db"))) as database:

                async def is_quiet_for_three_beats():
                    name = 'messages_total{kind="heartbeat"}'
                    version = database.execute("PRAGMA data_version").fetchone()
                    beats = await metric(site.api, name)
                    while await metric(site.api, name) < beats + 3:
                        await anyio.sleep(0.05)
                    return database.execute("PRAGMA data_version").fetchone() == version

                await until(is_quiet_for_three_beats)
            gateway.process.send_signal(signal.SIGSTOP)
            await site.becomes(online=False)
        finally:
            gateway.kill()


async def test_a_database_opens_only_with_its_own_key_and_no_older_program(tmp_path):
    async with founded(tmp_path) as site:
        shutil.copytree(site.config.parent, tmp_path / "other")
    (tmp_path / "other/cloud.key").write_text("A" * 43)
    with closing(sqlite3.connect(site.config.with_name("cloud.db"))) as database, database:
        for table in (each for each in vars(tables).values() if type(each) is tables.TableClause):
            stored = database.execute("SELECT name FROM pragma_table_info(?)", [table.name])
            assert [name for (name,) in stored] == table.c.keys()
        database.execute("INSERT INTO migrations VALUES (1000)")
    for folder, words in [("other", "is not the key"), ("cloud", "newer Onceward")]:
        with pytest.raises(ConfigError, match=words):
            async with open_cloud(tmp_path / folder / "cloud.toml"):
                pass


@pytest.mark.interop
async def test_no_receipt_is_lost_through_a_killed_worker_and_a_database_restart(lab, tmp_path):
    options = "--broker", lab.broker_url, "--database", new_database()
    async with founded(tmp_path, *options, takeover_s=2) as site, AsyncExitStack() as stack:
        port = free_port()
        run = [ONCEWARD, "cloud", "run", "-c", site.config, "--listen", f"127.0.0.1:{port}"]
        doomed = stack.enter_context(ListeningProgram(run, port, tmp_path / "worker.log"))
        await stack.enter_async_context(site.worker())
        await holds(site.api, 1)
        await holds(await site.client(site.token, f"http://127.0.0.1:{port}"), 1)
        homes, numbers = {}, itertools.count()
        while len(homes) < 2:  # One in each shard.
            home = await site.enrol(f"flat-{next(numbers)}")
            homes.setdefault(re.search(r'prefix = "(.*)"', home.config.read_text())[1], home)
        for home in homes.values():
            await stack.enter_async_context(site.online(home))
        names = [home.folder.name for home in homes.values()]

        async with sending(site, *names) as outcomes:
            await until(lambda: len(outcomes) > 6)
            doomed.stop()
            await holds(site.api, 2)
            await succeeds("cloud", "rotate-key", "-c", site.config)
        assert set(outcomes) == {ACCEPTED}

        async with sending(site, *names) as outcomes:
            await until(lambda: outcomes)
            lab.signal("postgresql", signal.SIGQUIT)
            await until(lambda: not accepts(5432))
            await until(lambda: site_is_deaf(site))
            await anyio.sleep(2.5)  # The outage outlasts the lease, so every shard stops.
            server = subprocess.Popen([lab.folder / "postgresql"], stderr=subprocess.DEVNULL)
            (lab.folder / "postgresql.pid").write_text(str(server.pid))
            await until(lambda: is_ready(site))
        assert (503, "STORAGE_FAILED") in outcomes

        for name, home in zip(names, homes.values(), strict=True):
            jobs = await site.cloud.jobs(name, limit=10_000)
            for job in (each for each in jobs if not each.receipt_at_ms):
                assert await site.outcome(job.job_id, name) == ACCEPTED
            assert home.devices.count() == len(jobs)
            assert (await home.status())["set_aside_receipts"] == 0


async def is_ready(site):
    return (await site.api.get("/readyz")).is_success


async def site_is_deaf(site):
    return not await is_ready(site)
