import shutil
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from onceward import OncewardError, Refusal, SecretFile, Service, Settings, hookimpl
from onceward.cli.main import main
from onceward.clock import system_time_ms
from onceward.config.setup import load
from onceward.offline.backup import back_up
from onceward.offline.restore import restore, restore_whole, suspend_in_place
from onceward_conformance import VirtualHome
from tests.core.rig import HOUR_MS, LAMP, START_MS, Rig, grant
from tests.passes.household import Household
from tests.release.write_data_folder import FOLDERS, JOB, household

pytestmark = pytest.mark.anyio


class Named(Settings, frozen=True, kw_only=True):
    token_file: SecretFile
    others: tuple[Path, ...] = ()


class Naming(Service):
    settings_type = Named


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


@pytest.fixture
def save(tmp_path):
    """Run a gateway in `old` with these settings, and back it up whole."""

    async def save(top="", token="token", others=(), **options):
        rig = Rig(tmp_path / "old")
        rig.plugins["naming"] = SimpleNamespace(
            onceward_api=1, register_service=hookimpl(lambda: Naming)
        )
        (rig.folder / token).parent.mkdir(exist_ok=True)
        (rig.folder / token).write_text("the secret")
        rig.configure(f"[plugins.naming]\ntoken_file = '{token}'\nothers = {list(others)}\n")
        rig.config.write_text(top + rig.config.read_text() + grant(LAMP))
        async with rig.open():
            await rig.send("old")
        setup = load(rig.config, {"memory": rig.home, **rig.plugins})
        back_up(setup.data_dir, tmp_path / "backup", setup, **options)
        return rig

    (tmp_path / "old").mkdir()
    return save


async def test_a_dead_disk_loses_no_file_that_the_cloud_or_the_locks_need(tmp_path):
    old, new, backup = tmp_path / "old", tmp_path / "new/gateway.toml", tmp_path / "backup"
    old.mkdir()
    async with household(old, START_MS):
        before = load(old / "gateway.toml")
        back_up(old / "data", backup, before)
    wanted = {name: raw for name, raw in files(old).items() if not name.startswith("data/")}
    wanted["gateway.toml"] = wanted["gateway.toml"].replace(f"{old}/".encode(), b"")
    shutil.rmtree(old)
    restore_whole(backup, new, START_MS + HOUR_MS)
    assert {k: raw for k, raw in files(new.parent).items() if not k.startswith("data/")} == wanted
    assert {path.stat().st_mode & 0o077 for path in new.parent.rglob("*")} == {0}
    assert {each.name for each in load(new).secret_files} == {
        each.name for each in before.secret_files
    }


async def test_a_gateway_restored_whole_acts_only_once_it_is_confirmed(tmp_path):
    (tmp_path / "old").mkdir()
    async with VirtualHome() as home:
        house = Household(tmp_path / "old", home)
        house.configure(extra=grant(LAMP, who="api:admin"))
        async with house.running():
            issued = await house.issue_and_set()
            back_up(house.folder / "data", tmp_path / "backup", load(house.config))
        shutil.rmtree(house.folder)
        house.config = tmp_path / "new/gateway.toml"
        restore_whole(tmp_path / "backup", house.config, house.now_ms())
        async with house.running():
            job = await house.admin.post("/v1/jobs", json=JOB)
            assert job.json()["failure_code"] == "GRANT_SUSPENDED"
            assert (await house.press(issued)).json()["failure_code"] == "GRANT_SUSPENDED"
            # Taking a guest's code out of the lock does not wait for the owner.
            await house.do(issued, "revocation")
            await house.code_is(issued, state="removed", slot=8)
            assert (home.lock.codes, home.count("light.turn_on")) == ({}, 0)
            await house.host.ask("restore.confirm", object)
            job = await house.admin.post("/v1/jobs", json=JOB | {"job_id": "confirmed"})
            assert job.json()["stage"] == "provider-accepted"


@pytest.mark.parametrize("data_dir", ["{}/far", "../far"])
async def test_what_lay_outside_the_folder_comes_back_inside_it(save, tmp_path, data_dir):
    await save(f"data_dir = '{data_dir.format(tmp_path)}'\n", token="../secrets/token")
    shutil.rmtree(tmp_path / "secrets")
    before = files(tmp_path)
    changed = restore_whole(tmp_path / "backup", tmp_path / "new/gateway.toml", START_MS)
    after = files(tmp_path)
    assert {name: raw for name, raw in after.items() if not name.startswith("new/")} == before
    assert after["new/gateway.toml"].startswith(b'data_dir = "data"\n')
    assert after["new/data/digest.key"] == before["far/digest.key"]
    assert after[f"new/from-elsewhere{tmp_path}/secrets/token"] == b"the secret"
    assert list(changed.values()) == [f"from-elsewhere{tmp_path}/secrets/token", "data"]
    assert f"token_file = 'from-elsewhere{tmp_path}/".encode() in after["new/gateway.toml"]


async def test_no_name_in_a_backup_leads_out_of_the_folder(save, tmp_path):
    await save()
    with zipfile.ZipFile(tmp_path / "backup", "a") as archive:
        for name in ("../../out", ".setup/files/../../../../out", f"{tmp_path}/out"):
            archive.writestr(name, "stray")
    before = files(tmp_path).keys()
    restore_whole(tmp_path / "backup", tmp_path / "new/gateway.toml", START_MS)
    assert {name.partition("/")[0] for name in files(tmp_path).keys() - before} == {"new"}


@pytest.mark.parametrize("mine", ["token", "data/onceward.db", "gateway.toml"])
async def test_a_whole_restore_overwrites_nothing(save, tmp_path, mine):
    await save()
    (tmp_path / "new" / mine).parent.mkdir(parents=True)
    (tmp_path / "new" / mine).write_text("mine")
    with pytest.raises(OncewardError, match="is in the way"):
        restore_whole(tmp_path / "backup", tmp_path / "new/gateway.toml", START_MS)
    assert files(tmp_path / "new") == {mine: b"mine"}


@pytest.mark.parametrize("token", ["token", "data/token"])
@pytest.mark.parametrize("secrets", [True, False])
async def test_the_named_files_are_in_a_backup_only_if_asked_for(save, tmp_path, token, secrets):
    (tmp_path / "old/tls.key").write_text("the secret")
    await save(token=token, others=["tls.key"], secrets=secrets)
    restore_whole(tmp_path / "backup", tmp_path / "new/gateway.toml", START_MS)
    holders = {name for name, raw in files(tmp_path / "new").items() if b"the secret" in raw}
    assert holders == ({token, "tls.key"} if secrets else set())


async def test_a_plain_restore_takes_only_the_data_from_a_whole_backup(save, tmp_path):
    rig = await save()
    (rig.folder / "token").write_text("a newer secret")
    restore(tmp_path / "backup", rig.data, START_MS)
    async with rig.open():
        assert await rig.code("file") is None
    assert (rig.folder / "token").read_text() == "a newer secret"
    assert b"the secret" not in rig.stored_bytes()


async def test_a_backup_from_0_1_restores(rig):
    with zipfile.ZipFile(rig.folder / "backup", "w") as archive:
        archive.comment = b"onceward backup 1"
        for name in ("onceward.db", "digest.key", "audit.key"):
            archive.write(FOLDERS / "format-01/data" / name, name)
    rig.now_ms += 60_000
    restore(rig.folder / "backup", rig.data, rig.now_ms)
    async with rig.open() as host:
        assert (await host.history.receipt("api:admin/old")).stage == "provider-accepted"
        assert [each.level for each in await host.findings() if each.subject == "restore"] == [
            "warning"
        ]


def test_the_commands_say_what_a_backup_holds_and_restore_what_it_can(tmp_path, monkeypatch):
    def run(command):
        return CliRunner().invoke(main, command, catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "gateway.toml").write_text("# Mine.\n")
    run("confirm")
    assert "add --whole" in run("backup plain").stdout
    assert "gateway.toml and the secret files" in run("backup --whole whole").stdout
    assert "holds only a data folder" in run("restore plain -c new/gateway.toml").stderr
    assert "So are the grants" in run("restore whole -c new/gateway.toml").stdout
    assert (tmp_path / "new/gateway.toml").read_text() == "# Mine.\n"
    assert "whole gateway was restored" in run("confirm --yes -c new/gateway.toml").stdout


async def test_a_folder_that_was_copied_back_is_suspended_in_place_once_it_is_stopped(tmp_path):
    def suspend(*flags):
        return CliRunner().invoke(main, ["suspend", "-c", str(rig.config), *flags])

    rig = Rig(tmp_path)
    assert "No gateway has run" in suspend().output
    rig.now_ms = system_time_ms() - HOUR_MS
    async with rig.open():
        assert await rig.code("before") is None
        assert suspend().exit_code == 1
    assert suspend().exit_code == 0
    rig.now_ms = system_time_ms()
    async with rig.open() as host:
        assert await rig.code("after") == "GRANT_SUSPENDED"
        await host.ask("restore.confirm", object)
        assert await rig.code("confirmed") is None


@pytest.mark.parametrize("from_backup", [False, True])
async def test_a_folder_from_ahead_of_the_clock_is_suspended_and_the_clock_doubted(
    tmp_path, from_backup
):
    rig = Rig(tmp_path)
    async with rig.open():
        assert await rig.code("before") is None
    back_up(rig.data, tmp_path / "backup")
    rig.now_ms -= HOUR_MS
    suspend_in_place(rig.data, rig.now_ms, data_from=tmp_path / "backup" if from_backup else None)
    async with rig.open() as host:
        assert host.clock.in_doubt
        assert await rig.code("after") == "GRANT_SUSPENDED"
        rig.now_ms = START_MS + HOUR_MS
        await host.ask("restore.confirm", object)
        with pytest.raises(Refusal, match="before a restore"):
            await rig.send("forgotten", issued_at_ms=rig.now_ms - 1)
        assert await rig.code("confirmed") is None
