import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import anyio
import apsw
import pytest
from click.testing import CliRunner

from onceward import GrantSet, OncewardError, Refusal
from onceward.cli.main import main
from onceward.offline.backup import back_up
from onceward.offline.export import export_sealed
from onceward.offline.restore import restore
from onceward.store.folder import opened
from tests.core.rig import HOUR_MS, LAMP, PLUG, START_MS, Rig, grant, grant_set

pytestmark = pytest.mark.anyio

ROOT = Path(__file__).parents[2]
ONCE = grant(LAMP, more="max_uses = 1")
DATABASE, LOG, MARK = "onceward.db", "onceward.db-wal", "last-commit"


def play(folder, scene):
    command = [sys.executable, "-m", "tests.core.doomed", folder, scene]
    return subprocess.run(command, cwd=ROOT, check=False).returncode


@pytest.fixture(scope="module")
def killed_folder(tmp_path_factory):
    """Killed after the file's one use was spent and the stored grant was revoked."""
    rig = Rig(tmp_path_factory.mktemp("killed"))
    rig.configure(ONCE)

    async def prepare():
        async with rig.open():
            await rig.put()
        shutil.copy(rig.data / DATABASE, rig.folder / "older.db")
        async with rig.open():
            await rig.put("test:other", LAMP, starts_at_ms=START_MS + 9 * HOUR_MS)
            await rig.host.write(lambda tx: rig.host.grants.erase(tx, "test:other", by="test"))

    anyio.run(prepare)
    back_up(rig.data, rig.folder / "backup")
    assert play(rig.folder, "spend-and-revoke") == -signal.SIGKILL
    (rig.data / "control.sock").unlink()
    return rig.folder


@pytest.fixture
def killed(rig, killed_folder):
    shutil.copytree(killed_folder, rig.folder, dirs_exist_ok=True)
    rig.now_ms += HOUR_MS
    return rig


def delete_log(rig):
    (rig.data / LOG).unlink()


def flip_a_bit_of_the_log(rig):
    raw = bytearray((rig.data / LOG).read_bytes())
    raw[100] ^= 1
    (rig.data / LOG).write_bytes(raw)


def copy_in_an_older_file(rig):
    shutil.copy(rig.folder / "older.db", rig.data / DATABASE)


def copy_in_an_older_file_with_no_log(rig):
    copy_in_an_older_file(rig)
    delete_log(rig)


async def alarm(host):
    return [each for each in await host.findings() if each.subject == "restore"]


async def assert_all_suspended(rig, job):
    assert await rig.code(job) == "GRANT_SUSPENDED"
    assert await rig.code(f"{job}-stored", PLUG) == "GRANT_SUSPENDED"
    assert rig.home.calls == []


@pytest.mark.parametrize(
    "harm",
    [delete_log, flip_a_bit_of_the_log, copy_in_an_older_file, copy_in_an_older_file_with_no_log],
)
async def test_after_lost_commits_nothing_acts_until_confirmed(killed, harm):
    harm(killed)
    async with killed.open() as host:
        await assert_all_suspended(killed, "spent")
        (found,) = await alarm(host)
        assert (found.level, "lost commits" in found.detail) == ("error", True)
    async with killed.open() as host:
        await assert_all_suspended(killed, "restarted")
        await host.ask("restore.confirm", int)
    async with killed.open() as host:
        assert (await alarm(host), await killed.code("confirmed")) == ([], None)


async def test_a_clock_that_is_behind_revives_no_offer_from_the_lost_commits(killed):
    delete_log(killed)
    killed.now_ms = START_MS
    async with killed.open() as host:
        await host.ask("restore.confirm", int)
        with pytest.raises(Refusal, match="may have run"):
            await killed.send("spent", issued_at_ms=START_MS + HOUR_MS)


async def test_no_change_to_the_grants_lifts_the_suspension(killed):
    delete_log(killed)
    edits = (grant(LAMP), grant(PLUG) + ONCE, "", ONCE, grant(LAMP, PLUG, more='name = "new"'))
    async with killed.open() as host:
        await killed.put("test:made-since")
        for number, text in enumerate(edits):
            killed.configure(text)
            await host.ask("reload", object)
            if text:
                await assert_all_suspended(killed, number)
        await host.ask("restore.confirm", int)
        killed.configure(grant(LAMP, more='name = "later"'))
        await host.ask("reload", object)
        assert await killed.code("confirmed") is None


@pytest.mark.parametrize(("protective", "code"), [(False, "GRANT_SUSPENDED"), (True, None)])
async def test_of_a_plugins_declared_sets_only_a_protective_one_acts(killed, protective, code):
    delete_log(killed)
    declared = GrantSet(id="own:set", grants=grant_set().grants, protective=protective)
    async with killed.open() as host:
        await host.write(lambda tx: host.grants.declare(tx, "own:", [declared]))
        assert await killed.code("declared", PLUG) == code


async def test_the_alarm_survives_a_kill_at_any_step_of_raising_it(killed):
    copy_in_an_older_file(killed)
    assert play(killed.folder, "start-at-each-step") == 0
    folders = list(killed.folder.glob("step*"))
    assert len(folders) > 25
    for folder in folders:
        rig = Rig(folder)
        async with rig.open():
            await assert_all_suspended(rig, "spent")


@pytest.mark.parametrize(
    "left",
    [
        lambda now, before: now,
        lambda now, before: before,
        lambda now, before: b"",
        lambda now, before: bytes(len(now)),
        lambda now, before: now[:30],
        lambda now, before: b"9" + now[1:],
        lambda now, before: None,
    ],
    ids=["whole", "behind", "empty", "zeros", "short", "torn", "absent"],
)
async def test_whatever_a_power_cut_leaves_of_the_mark_raises_no_alarm(killed, left):
    before = (killed.data / MARK).read_bytes()
    async with killed.open():
        pass
    content = left((killed.data / MARK).read_bytes(), before)
    (killed.data / MARK).unlink()
    if content is not None:
        (killed.data / MARK).write_bytes(content)
    async with killed.open() as host:
        assert (await alarm(host), await killed.code("again")) == ([], "GRANT_USED_UP")


async def test_a_busy_log_is_merged_and_a_copy_from_before_that_is_noticed(rig, tmp_path_factory):
    later = Rig(tmp_path_factory.mktemp("later"))
    async with rig.open():
        await rig.put()
    older = (rig.data / DATABASE).read_bytes()
    async with rig.open() as host:
        for size in (5 << 20, 1):
            await host.write(lambda tx, size=size: tx.remember("embedder.filler", "x" * size))
        assert (rig.data / DATABASE).stat().st_size > 5 << 20
        # By another process, since closing a database's file drops this one's locks on it.
        subprocess.run(["cp", "-a", rig.data, later.data], check=True)
    (later.data / DATABASE).write_bytes(older)
    async with later.open():
        await assert_all_suspended(later, "job")


def test_commands_on_a_stopped_gateway_notice_the_loss_before_they_write(killed, monkeypatch):
    def run(command):
        return CliRunner().invoke(main, command, catch_exceptions=False)

    monkeypatch.chdir(killed.folder)
    killed.config.write_text("")
    delete_log(killed)
    good = (killed.folder / "backup").read_bytes()
    assert "No backup was made" in run("backup backup").stderr
    assert (killed.folder / "backup").read_bytes() == good
    assert "lost commits" in run("audit export audit.jsonl").stderr
    for _ in range(10):  # More commits than were lost.
        run("clock accept")
    doctor = run("doctor")
    assert (doctor.exit_code, "lost commits" in doctor.stdout) == (1, True)
    assert "No backup was made" in run("backup backup").stderr
    assert (killed.folder / "backup").read_bytes() == good
    assert "job ids and revocations may have been forgotten" in run("confirm --yes").stdout
    assert "lost commits" not in run("doctor").stdout
    assert run("backup backup").exit_code == 0


async def test_a_plain_restore_is_no_loss_but_putting_back_what_it_replaced_is(killed):
    kept = restore(killed.folder / "backup", killed.data, killed.now_ms)
    async with killed.open():
        assert await killed.code("file") is None
    for name in (DATABASE, LOG):
        shutil.copy(kept / name, killed.data)
    async with killed.open():
        assert await killed.code("again") == "GRANT_SUSPENDED"


@pytest.mark.parametrize("kept_bytes", [0, 50, 2048, 9000, 20_000])
async def test_a_truncated_database_and_its_log_are_left_as_they_are(killed, kept_bytes):
    path = killed.data / DATABASE
    assert kept_bytes < path.stat().st_size
    path.write_bytes(path.read_bytes()[:kept_bytes])
    before = killed.stored_bytes()
    with pytest.raises(OncewardError, match=r"left as it is|missing or empty"):
        async with killed.open():
            pass
    assert killed.stored_bytes() == before
    files = [(killed.data / name).read_bytes() for name in (DATABASE, LOG)]
    with pytest.raises(OncewardError, match="onceward restore"):
        back_up(killed.data, killed.folder / "backup")
    assert [(killed.data / name).read_bytes() for name in (DATABASE, LOG)] == files


async def test_a_cut_at_any_place_is_refused_unless_the_log_has_all_that_it_took(killed, tmp_path):
    def rows(kept_bytes):
        copy = shutil.copytree(killed.data, tmp_path / f"cut-{kept_bytes}")
        os.truncate(copy / DATABASE, kept_bytes)
        try:
            with opened(copy) as (connection, _):
                tables = connection.execute("SELECT name FROM sqlite_schema WHERE type = 'table'")
                return [list(connection.execute(f"SELECT * FROM {name}")) for (name,) in [*tables]]
        except OncewardError as error:
            assert "left as it is" in str(error)
            return None

    size = (killed.data / DATABASE).stat().st_size
    assert (whole := rows(size))
    for kept_bytes in range(256, size, 256):
        assert rows(kept_bytes) in (None, whole), kept_bytes


async def test_a_database_too_large_to_read_at_a_start_is_still_seen_to_be_cut_short(rig):
    async with rig.open() as host:
        await host.write(lambda tx: tx.remember("embedder.filler", "x" * (18 << 20)))
    assert play(rig.folder, "spend-and-revoke") == -signal.SIGKILL
    os.truncate(rig.data / DATABASE, 17 << 20)
    before = rig.stored_bytes()
    with pytest.raises(OncewardError, match=r"cut short.*left as it is"):
        async with rig.open():
            pass
    assert rig.stored_bytes() == before


def change_one_character(path):
    text = path.read_text()
    path.write_text(("B" if text[0] == "A" else "A") + text[1:])


@pytest.mark.parametrize("key", ["digest.key", "audit.key"])
async def test_a_changed_key_stops_a_start_a_backup_and_an_export(killed, key):
    change_one_character(killed.data / key)
    before, good = killed.stored_bytes(), (killed.folder / "backup").read_bytes()
    with pytest.raises(OncewardError, match=f"{key} is not the key"):
        async with killed.open():
            pass
    assert killed.stored_bytes() == before
    with pytest.raises(OncewardError, match=f"{key} is not the key"):
        back_up(killed.data, killed.folder / "backup")
    with pytest.raises(OncewardError, match=f"{key} is not the key"):
        export_sealed(killed.data, killed.folder / "audit.jsonl", START_MS)
    assert (killed.folder / "backup").read_bytes() == good


@pytest.mark.parametrize("source", ["api:admin/old", "api:admin/run", "cloud:", "script:"])
async def test_any_one_job_of_a_0_1_folder_tells_its_digest_key_from_a_changed_one(rig, source):
    shutil.copytree(ROOT / "tests/release/data/format-01/data", rig.data)
    with closing(apsw.Connection(str(rig.data / DATABASE))) as database:
        database.execute("DELETE FROM jobs WHERE id NOT LIKE ? || '%'", (source,))
    back_up(rig.data, rig.folder / "backup")
    change_one_character(rig.data / "digest.key")
    with pytest.raises(OncewardError, match=r"digest\.key is not the key"):
        async with rig.open():
            pass


async def test_with_no_check_value_a_checkpoint_tells_the_audit_key_and_no_guess_refuses(rig):
    async with rig.open() as host:
        await rig.send(fingerprint="never stored")
        await host.write(lambda tx: [tx.audit("filler") for _ in range(256)])
    with closing(apsw.Connection(str(rig.data / DATABASE))) as database:
        database.execute("DELETE FROM facts WHERE key = 'onceward.key_checks'")
    back_up(rig.data, rig.folder / "backup")
    change_one_character(rig.data / "audit.key")
    with pytest.raises(OncewardError, match=r"audit\.key is not the key"):
        async with rig.open():
            pass


@pytest.mark.parametrize("stop", ["killed", "killed, with no index", "clean"])
async def test_a_backup_and_an_export_need_no_write_access(killed, stop, tmp_path_factory):
    if stop == "clean":
        async with killed.open():
            pass
    elif stop != "killed":
        (killed.data / "onceward.db-shm").unlink()
    for path in (*killed.data.iterdir(), killed.data):
        path.chmod(0o500)
    before, out = killed.stored_bytes(), tmp_path_factory.mktemp("out")
    # Without its capabilities, root obeys a file's mode like anyone else.
    as_user = ["setpriv", "--bounding-set=-all"] if killed.data.stat().st_uid == 0 else []
    for command in (["backup", out / "backup"], ["audit", "export", out / "audit.jsonl"]):
        onceward = [sys.executable, "-m", "onceward", *command, "-c", killed.config]
        subprocess.run([*as_user, *onceward], check=True)
    assert killed.stored_bytes() == before
    assert "test:spent" in (out / "audit.jsonl").read_text()
    new = Rig(out)
    restore(out / "backup", new.data, killed.now_ms)
    async with new.open():
        assert (await new.code("spent"), new.home.calls) == (None, [])
