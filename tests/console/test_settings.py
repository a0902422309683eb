"""Settings that a reload takes, and what the console refuses to change."""

import io
import re
import time
import zipfile

import pytest

from onceward import OncewardError, edit_config, parse_toml
from onceward.offline.restore import restore, restore_whole
from onceward_conformance import VirtualHome
from tests.passes.household import LOCK, Household
from tests.support.inbox import SECRET, Inbox
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio


@pytest.fixture
async def household(tmp_path):
    async with VirtualHome() as home:
        yield Household(tmp_path, home)


@pytest.fixture
async def house(household):
    household.configure(slots=(), extra="# The end.\n")
    async with household.running():
        yield household


async def revision_at(client, path):
    return re.search(r'name="revision" value="(\w+)"', (await client.get(path)).text)[1]


async def save(client, name, values, revision=None):
    path = f"/settings/plugins/{name}"
    fields = {f"set.{key}": value for key, value in values.items()}
    fields["revision"] = revision or await revision_at(client, path)
    return await client.post(path, data=fields, headers={"X-Onceward-Form": "1"})


async def audited(house, kind):
    sql = "SELECT * FROM audit WHERE kind = ?"
    return [repr(row) for row in await house.host.read(lambda tx: tx.rows(sql, kind))]


async def test_reserved_slots_give_a_pass_its_code_with_no_restart(house):
    assert (await house.order()).status_code == 400
    assert (await save(house.admin, "passes", {LOCK: " 8 \u2013 9, 12"})).status_code == 204
    locks = parse_toml(house.config.read_text())["plugins"]["passes"]["locks"]
    assert locks == [{"target": LOCK, "slots": [8, 9, 12]}]
    assert (await house.order()).json()["code"].isdigit()
    (entry,) = await audited(house, "configuration.changed")
    assert "plugins.passes.locks" in entry
    assert "api:admin" in entry
    assert "plugins.passes.locks" in (await house.admin.get("/timeline")).text


@pytest.mark.parametrize("slots", ["0", "9-8", "eight", "1-251", "99999"])
async def test_slots_that_make_no_sense_change_nothing(house, slots):
    before = house.config.read_bytes()
    assert (await save(house.admin, "passes", {LOCK: slots})).status_code == 400
    assert house.config.read_bytes() == before


async def test_only_listed_settings_are_set_and_only_by_an_admin(house):
    fields = {"public_url": "https://guests.example.org", "admin_token_file": "ha.token"}
    assert (await save(house.admin, "http", fields)).status_code == 204
    assert house.site.web.public_url == "https://guests.example.org"
    assert house.site.web.settings.admin_token_file.text == ADMIN_TOKEN
    assert (await house.admin.post("/settings/plugins/app")).status_code == 404
    assert (await house.admin.post("/settings/plugins/http/off")).status_code == 400
    viewer = await house.site.client("viewer")
    for path in ("plugins/http", "backup", "doctor", "reload"):
        assert (await viewer.post(f"/settings/{path}")).status_code == 403


async def test_a_hand_edit_is_neither_lost_nor_applied_until_the_owner_says(house):
    opened = await revision_at(house.admin, "/settings")
    edited = house.config.read_text().replace("Europe/Paris", "Asia/Tokyo")
    house.config.write_text(edited)
    refused = await save(house.admin, "passes", {LOCK: "8"})
    assert "has been edited since it was loaded, in time_zone" in refused.json()["detail"]
    assert (house.config.read_text(), str(house.host.time_zone)) == (edited, "Europe/Paris")
    stale = await house.admin.post("/settings/reload", data={"revision": opened})
    assert stale.status_code == 409
    seen = await revision_at(house.admin, "/settings")
    await house.admin.post("/settings/reload", data={"revision": seen})
    assert str(house.host.time_zone) == "Asia/Tokyo"
    assert (await save(house.admin, "passes", {LOCK: "8"}, opened)).status_code == 409
    assert (await save(house.admin, "passes", {LOCK: "8"})).status_code == 204


async def test_a_gateway_inside_a_program_refuses_what_needs_a_restart(house):
    before = house.config.read_bytes()
    assert "only on a restart" in (await save(house.admin, "entry", {})).json()["detail"]
    assert house.config.read_bytes() == before


async def test_addresses_are_written_and_never_read_back(household):
    with Inbox() as first, Inbox() as second:
        household.configure(extra=first.table(household.folder))
        async with household.running() as house:
            for bad in (f"nonsense://{SECRET}", f"{second.url}?to=a;template=ha.token"):
                refused = await save(house.admin, "notify", {"urls_file": bad})
                assert (refused.status_code, SECRET in refused.text) == (400, False)
                assert not list(house.folder.glob("*.secret"))
            await save(house.admin, "notify", {"urls_file": second.url, "kinds": ["consent"]})
            await save(house.admin, "notify", {"urls_file": "", "kinds": ["unknown"]})
            await house.admin.post("/settings/plugins/notify/test")
            assert "Notices reach you here" in second.texts[-1]
            assert not any("Notices reach" in text for text in first.texts)
            drop = parse_toml(house.config.read_text())["plugins"]["notify"]["drop"]
            assert ("consent" in drop, "unknown" in drop) == (True, False)
            page = await house.admin.get("/settings/plugins/notify")
            shown = [
                page.text,
                house.config.read_text(),
                *await audited(house, "configuration.changed"),
            ]
            assert SECRET not in "".join(shown)
        assert (house.folder / "notify-urls.secret").stat().st_mode & 0o777 == 0o600
        assert (house.folder / "notify.urls").read_text() == first.url


async def test_a_downloaded_backup_has_no_secret_and_restores_beside_its_keys(household, tmp_path):
    async with household.running() as house:
        (house.host.data_dir / "strange.token").write_text("a plugin's own")
        content = (await house.admin.post("/settings/backup")).content
        assert await audited(house, "backup.downloaded")
    assert zipfile.ZipFile(io.BytesIO(content)).namelist() == ["onceward.db", ".setup/gateway.toml"]
    backup, now_ms = tmp_path / "backup.zip", int(time.time() * 1000) + 1000
    backup.write_bytes(content)
    with pytest.raises(OncewardError, match=r"Copy digest\.key and audit\.key"):
        restore_whole(backup, tmp_path / "new" / "gateway.toml", now_ms)
    restore(backup, tmp_path / "data", now_ms)
    async with household.running() as house:
        assert "restore" in [each.subject for each in await house.host.findings()]


async def test_comments_outlive_every_edit(household):
    extra = (
        "# The back door.\n[[plugins.passes.locks]]\n"
        'target = "home/lock.back"  # by the bins\nslots = [1]  # 2 is ours\n\n'
        '# Who is home.\n[plugins.identity]  # on trial\nadapter = "home"\n'
        "[plugins.identity.permissions]\nheat = []\n\n# Kept short.\n[retention]\njobs = 1000\n"
    )
    household.configure(extra=extra)
    config, original = household.config, household.config.read_text()
    edit_config(config, {"plugins.identity": None})
    assert "identity" not in parse_toml(config.read_text())["plugins"]
    edit_config(config, {"plugins.identity": {}})
    assert config.read_text() == original
    locks = [{"target": "home/lock.back", "slots": [3]}, {"target": "home/lock.new", "slots": [4]}]
    edit_config(config, {"plugins.passes": {"locks": locks}})
    assert parse_toml(config.read_text())["plugins"]["passes"]["locks"] == locks
    assert re.findall("#.*", config.read_text()) == re.findall("#.*", original)
    edit_config(config, {"plugins.passes": {"locks": None}})
    assert "# Who is home.\n[plugins.identity]" in config.read_text()


async def test_a_file_that_may_not_be_written_says_so_and_stays(house):
    before = house.config.read_bytes()
    house.config.chmod(0o444)
    assert "is read-only" in (await house.admin.get("/settings")).text
    assert "is read-only" in (await save(house.admin, "passes", {LOCK: "8"})).json()["detail"]
    assert house.config.read_bytes() == before
