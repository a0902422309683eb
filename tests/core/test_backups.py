import pytest
from click.testing import CliRunner

from onceward import OncewardError, Refusal
from onceward.cli.main import main
from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from tests.core.rig import HOUR_MS, PLUG, START_MS, Rig
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


@pytest.fixture
async def backup(rig):
    async with rig.open():
        await rig.send("old")
    back_up(rig.data, rig.folder / "backup")
    return rig.folder / "backup"


async def test_a_restore_repeats_no_offer_and_revives_no_revoked_grant(rig):
    backup = rig.folder / "backup"
    async with rig.open() as host:
        (rig.data / "photos").mkdir()
        (rig.data / "photos/1").write_bytes(b"photo")
        await rig.put()
        old = await rig.send("old")
        release = rig.stall()
        caught = [rig.send("calling"), rig.send("waiting")]
        await until(lambda: host.history.receipt("test:waiting"))
        back_up(rig.data, backup)
        release.set()
        for job in (*caught, rig.send("offer", issued_at_ms=START_MS)):
            await job
        await host.write(lambda tx: host.grants.revoke(tx, "test:set", by="test"))
    rig.now_ms += 1000
    kept = restore(backup, rig.data, rig.now_ms)
    rig.home.calls.clear()
    async with rig.open() as host:
        assert await rig.send("old") == old
        assert [(await rig.send(job)).stage for job in ("calling", "waiting")] == ["unknown"] * 2
        with pytest.raises(Refusal, match="before a restore"):
            await rig.send("offer", issued_at_ms=START_MS)
        assert await rig.code("stored", PLUG) == "GRANT_SUSPENDED"
        assert rig.home.calls == []
        assert await rig.code("file", issued_at_ms=rig.now_ms + 1) is None
        assert "restore" in [finding.subject for finding in await host.findings()]
        await host.ask("restore.confirm", int)
        assert await rig.code("confirmed", PLUG) is None
    assert (rig.data / "photos/1").read_bytes() == b"photo"
    assert (kept / "onceward.db").exists()
    assert backup.stat().st_mode & 0o777 == 0o600


async def test_a_backup_restores_on_a_new_machine_and_over_a_damaged_database(rig, backup):
    (rig.folder / "new").mkdir()
    (rig.data / "onceward.db").write_bytes(b"damaged")
    for each in (rig, Rig(rig.folder / "new")):
        each.home.calls.clear()
        restore(backup, each.data, START_MS)
        async with each.open():
            assert (await each.code("old"), each.home.calls) == (None, [])


@pytest.mark.parametrize(
    "harm",
    [lambda raw: b"", lambda raw: raw[:-200], lambda raw: raw[:300] + bytes(50) + raw[350:]],
)
async def test_a_harmed_backup_changes_nothing(rig, backup, harm):
    backup.write_bytes(harm(backup.read_bytes()))
    before = rig.stored_bytes()
    with pytest.raises(OncewardError, match="is damaged, or is not"):
        restore(backup, rig.data, START_MS)
    assert rig.stored_bytes() == before


async def test_a_restore_needs_a_stopped_gateway_and_a_set_clock(rig, backup):
    with pytest.raises(OncewardError, match="Set the clock"):
        restore(backup, rig.data, START_MS - 1)
    async with rig.open():
        with pytest.raises(OncewardError, match="Another gateway"):
            restore(backup, rig.data, START_MS)


async def test_a_clock_that_was_ahead_for_a_backup_or_a_restore_can_be_taken_back(rig, backup):
    rig.now_ms = START_MS - HOUR_MS
    restore(backup, rig.data, rig.now_ms, accept_clock=True)
    rig.now_ms += 1
    async with rig.open():
        assert await rig.code(1, issued_at_ms=rig.now_ms, expires_at_ms=START_MS) is None
    restore(backup, rig.data, START_MS + HOUR_MS)
    async with rig.open() as host:
        await host.ask("clock.accept", int)
        with pytest.raises(Refusal, match="before a restore"):
            await rig.send(1, issued_at_ms=rig.now_ms)
        assert await rig.code(2, issued_at_ms=rig.now_ms + 1) is None


async def test_a_backup_overwrites_only_a_backup(rig, backup):
    back_up(rig.data, backup)
    for path, fault in (
        (rig.config, "not a backup"),
        (rig.data / "copy", "inside the data folder"),
        (rig.folder / "no/such/folder", "cannot be written"),
    ):
        with pytest.raises(OncewardError, match=fault):
            back_up(rig.data, path)


def test_the_commands_take_an_owner_from_backup_to_confirmation(tmp_path, monkeypatch):
    def run(command, **options):
        return CliRunner().invoke(main, command, catch_exceptions=False, **options)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "gateway.toml").touch()
    assert "No gateway has run" in run("backup saved").stderr
    assert run("confirm").stdout == "Nothing is suspended.\n"
    assert run("backup saved").exit_code == 0
    assert "No such file" in run("restore missing").stderr
    assert "job ids newer than the backup are forgotten" in run("restore saved").stdout
    assert run("confirm", input="n\n").exit_code == 1
    assert run("confirm", input="y\n").stdout.endswith("Confirmed.\n")
    assert run("confirm").stdout == "Nothing is suspended.\n"
