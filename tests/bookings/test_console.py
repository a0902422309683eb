"""Adding, changing and removing a calendar on the console."""

import tomllib
import zipfile

import pytest

from onceward.config import setup
from onceward.offline.backup import back_up
from tests.bookings.feeds import event, feed
from tests.bookings.site import SECRET
from tests.passes.household import LAMP, LOCK
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

HALL = "home/climate.hall"


@pytest.fixture
async def let(stopped):
    stopped.configure(extra="[plugins.bookings]\n# The owner's own note.\n")
    stopped.feed.answer = feed(event("a", stopped.day(2), stopped.day(4), "Reserved - Ana"))
    async with stopped.running():
        yield stopped


async def preview(let, **fields):
    form = {"name": "attic", "address": let.feed.url, "targets": [LAMP], "locks": [LOCK]}
    return await let.admin.post("/bookings/calendar", data=form | fields)


async def save(let, **fields):
    answer = await preview(let, **fields)
    assert answer.status_code == 303, answer.text
    shown = await let.page(answer.headers["location"])
    saved = await let.admin.post(answer.headers["location"])
    assert saved.status_code == 303, saved.text
    return shown


def table(let):
    return tomllib.loads(let.config.read_text())["plugins"]["bookings"]["calendars"]["attic"]


async def test_a_calendar_is_previewed_and_added_with_no_restart_and_its_address_stays_secret(let):
    await preview(let)
    assert "attic" not in let.config.read_text()
    shown = await save(let, check_in="16:00", url_file="ha.token", remote_entry=LOCK)
    assert "1 stay<" in shown and "own note" in let.config.read_text()
    assert await until(let.windows) == [(let.ms(2, 16), let.ms(4, 11))]
    assert table(let)["url_file"] == "bookings-attic.url" and "remote_entry" not in table(let)
    assert (let.folder / "bookings-attic.url").stat().st_mode & 0o777 == 0o600
    pages = [shown, await let.page(), await let.page("/bookings/calendar?name=attic")]
    back_up(let.folder / "data", let.folder / "all.zip", setup.load(let.config), secrets=False)
    with zipfile.ZipFile(let.folder / "all.zip") as backup:
        kept = [backup.read(name) for name in backup.namelist()]
    assert SECRET not in f"{pages} {kept} {await let.timeline()}"


async def test_a_change_keeps_the_address_and_a_removal_takes_it_away(let):
    ranges = {f"min {HALL} celsius": "17", f"max {HALL} celsius": "21.5"}
    await save(let, targets=[LAMP, HALL], **ranges)
    assert table(let)["ranges"] == {HALL: {"celsius": {"min": 17, "max": 21.5}}}
    await until(let.windows)
    await save(let, is_new="false", address="", check_out="10:00", targets=[LAMP, HALL])
    assert table(let)["ranges"][HALL]["celsius"]["max"] == 21.5
    await let.shows(let.feed.answer, name="attic")
    assert await let.windows() == [(let.ms(2, 15), let.ms(4, 10))]
    await let.tap("Remove")
    assert (
        not (let.folder / "bookings-attic.url").exists() and "attic" not in let.config.read_text()
    )
    assert len(await let.windows()) == 1


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "../ha"}, "A name is"),
        ({"address": ""}, "Paste the calendar"),
        ({"address": f"ftp://127.0.0.1/{SECRET}"}, "one address"),
        ({"targets": [], "locks": []}, "some targets or locks"),
        ({"check_in": "soon"}, "time of day"),
        ({f"min {LAMP} percent": "nan"}, "must be a number"),
    ],
)
async def test_a_mistake_in_the_form_is_named_and_nothing_is_written(let, fields, cause):
    before = let.config.read_text()
    answer = await preview(let, **fields)
    assert answer.status_code == 400 and cause in answer.text and SECRET not in answer.text
    assert let.config.read_text() == before


async def test_a_viewer_sees_the_arrivals_but_no_message_and_changes_nothing(let):
    await save(let)
    await until(let.windows)
    viewer = await let.site.client("viewer")
    page = (await viewer.get("/bookings")).text
    assert "Ana" in page and "Message" not in page
    for path in ("message", "answer", "give", "end", "read", "calendar", "calendar/remove"):
        assert (await viewer.post(f"/bookings/{path}")).status_code == 403
