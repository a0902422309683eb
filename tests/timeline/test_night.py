"""Who opened the door between 02:00 and 03:00?"""

import csv
import html
import io
import re
import shutil
from datetime import datetime

import apsw
import pytest

from tests.passes.household import HOUR_MS, LOCK, Household
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

MINUTE_MS = 60_000
NIGHT = {"since": "2031-01-10T02:00", "until": "2031-01-10T03:00"}


def go_to(house, written):
    """Move the clock to a time in the household's winter."""
    at_ms = int(datetime.fromisoformat(f"{written}+01:00").timestamp() * 1000)
    house.offset_ms += at_ms - house.now_ms()


async def texts(house, **query):
    return [each["text"] for each in reversed(await house.timeline(**query))]


async def gaps(house, **query):
    return [each for each in reversed(await house.timeline(**query)) if each["kind"] == "gap"]


async def fields(house, **query):
    page = (await house.admin.get("/timeline", params=query)).text
    found = re.findall(r'<input type="([^"]+)" name="(since|until)" value="([^"]*)"', page)
    return {name: (kind, html.unescape(value)) for kind, name, value in found}, page


async def rename(house, old, new):
    house.home.rename(old, new)
    await until(lambda: house.host.find_target(f"home/{new}"))


async def test_an_hour_of_the_night_is_the_same_in_the_form_the_page_and_its_download(house):
    for slot, time in enumerate(("01:59", "02:30", "03:00"), 1):
        go_to(house, f"2031-01-10 {time}")
        house.home.press_keypad(slot)
        await house.told(f"slot {slot} was used")
    shown, page = await fields(house, since="10 Jan 2031 2 am", until="2031-01-10T02:00Z")
    assert shown == {name: ("datetime-local", value) for name, value in NIGHT.items()}
    assert re.findall(r"slot (\d) was used", page) == ["2"]
    link = html.unescape(re.search(r'href="([^"]*timeline\.csv[^"]*)"', page)[1])
    rows = csv.DictReader(io.StringIO((await house.admin.get(link)).content.decode("utf-8-sig")))
    assert [row["time"][:16] for row in rows if row["kind"] == "lock"] == ["2031-01-10 02:30"]


@pytest.mark.parametrize(
    ("written", "field"),
    [
        ("2031-01-10", ("datetime-local", "2031-01-11T00:00")),
        ("2031-01-10 02:00:30", ("text", "2031-01-10 02:00:30")),
        ("2031-10-26T02:30+01:00", ("text", "2031-10-26T02:30+01:00")),
        ("2031-10-26T02:30", ("text", "2031-10-26T02:30")),
        ('"><b>', ("text", '"><b>')),
    ],
)
async def test_the_form_sends_back_what_was_meant(house, written, field):
    shown, _ = await fields(house, until=written)
    assert shown == {"since": ("datetime-local", ""), "until": field}


async def test_a_start_after_the_end_is_refused_and_stays_in_the_form(house):
    for since, end in ((NIGHT["until"], NIGHT["since"]), ("2031-01-11", "2031-01-10")):
        for route in ("/timeline", "/v1/timeline", "/v1/timeline.csv"):
            answer = await house.admin.get(route, params={"since": since, "until": end})
            assert (answer.status_code, "start is after the end" in answer.text) == (400, True)
        shown, page = await fields(house, since=since, until=end)
        assert shown["since"][1].startswith(since)
        assert "Nothing on record" not in page
    assert await texts(house, since="2031-01-10 23:59", until="2031-01-10") == []


async def test_an_offline_lock_is_a_gap_in_every_range_that_it_touches(house):
    house.home.add("lock.shed", "locked")
    go_to(house, "2031-01-09 23:00")
    house.home.set_state("lock.node_2", "unavailable")
    assert await house.told("Not watching: Front door is offline.", target=LOCK, **NIGHT)
    await rename(house, "lock.node_2", "lock.front")
    go_to(house, "2031-01-10 08:00")
    house.home.set_state("lock.front", "unknown")
    await house.told("Front door is back")
    for narrowed in ({}, {"target": "home/lock.front"}, {"who": "api:anyone"}):
        assert await texts(house, **NIGHT, **narrowed) == [
            "Not watching for 9 hours: Front door was offline."
        ]
    assert await gaps(house, target="home/lock.shed") == []
    assert await gaps(house, since="2031-01-10 08:05") == []
    assert await gaps(house, until="2031-01-09 22:55") == []


async def test_a_lock_that_is_offline_at_the_start_is_a_gap_until_it_is_not_known_to_be(household):
    go_to(household, "2031-01-09 23:00")
    household.home.set_state("lock.node_2", "unavailable")
    async with household.running() as house:
        await house.told("Front door was found offline")
        go_to(house, "2031-01-10 04:00")
        assert await texts(house, **NIGHT) == ["Not watching: Front door is offline."]
    go_to(house, "2031-01-10 08:00")
    house.home.set_state("lock.node_2", "locked")
    async with household.running():
        await house.told("the gateway was off")
        assert [each["text"] for each in await gaps(house, target=LOCK)] == [
            "Not watching for 5 hours: Front door was offline.",
            "Not watching for 4 hours: the gateway was off.",
        ]


async def test_a_lock_that_is_removed_is_no_gap_for_ever(house):
    house.home.set_state("lock.node_2", "unavailable")
    await house.told("is offline")
    house.home.remove("lock.node_2")
    await house.told("is no longer listed", target=LOCK)
    assert await gaps(house, since=house.at(1)) == []


async def test_a_power_cut_after_two_idle_days_is_a_short_gap_for_a_small_write(household):
    household.configure(slots=())
    (household.folder / "after").mkdir()
    after = Household(household.folder / "after", household.home)
    async with household.running() as house:
        data = house.folder / "data"
        (log,) = data.glob("*-wal")
        await house.host.write(lambda tx: None)
        size = log.stat().st_size
        house.offset_ms += 48 * HOUR_MS
        await until(lambda: log.stat().st_size > size)
        house.offset_ms += 14 * MINUTE_MS
        await house.host.write(lambda tx: None)
        assert log.stat().st_size - size < 4200
        # What a power cut leaves: the files as they are, with no record of a stop.
        shutil.copytree(data, after.folder / "data", ignore=shutil.ignore_patterns("*.sock"))
    after.offset_ms = house.offset_ms + MINUTE_MS
    async with after.running():
        (gap,) = await after.told("the gateway was off")
        assert gap["text"] == "Not watching for up to 15 minutes: the gateway was off."


async def stay(house, name):
    issued = await house.issue_and_set(name)
    house.home.press_keypad(8)
    await house.told(f"{name} was used")
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")


async def test_a_lock_keeps_its_lines_through_renames_and_its_name_passes_on_none(household):
    async with household.running() as house:
        await stay(house, "Ana")
        story = await texts(house, target=LOCK)
        assert "The gateway asked to set the code issued to Ana in slot 8 of Front door." in story
        await rename(house, "lock.node_2", "lock.front")
        job = {"job_id": "a", "capability": "device.power.set.v1", "arguments": {"value": True}}
        await house.admin.post("/v1/jobs", json=job | {"target": "home/lock.front"})
        story.append("api:admin asked to switch Front door on.")
    house.home.rename("lock.front", "lock.street")
    house.home.add("lock.node_2", "locked", {"friendly_name": "Shed"})
    async with household.running():
        identity = house.host.find_target("home/lock.street").identity
        for name in ("home/lock.street", "home/lock.front", identity):
            lines = [each for each in await house.timeline(target=name) if each["kind"] != "gap"]
            assert [each["text"] for each in reversed(lines)] == story
            assert {each["target"] for each in lines} <= {"home/lock.street", None}
        assert {each["kind"] for each in await house.timeline(target=LOCK)} == {"gap"}


async def test_a_record_from_before_names_were_kept_is_followed_too(household):
    async with household.running() as house:
        await stay(house, "Ana")
        story = await texts(house, target=LOCK)
    (database,) = (house.folder / "data").glob("*.db")
    apsw.Connection(str(database)).execute("DELETE FROM timeline_names")
    house.home.rename("lock.node_2", "lock.front")
    async with household.running():
        assert (await texts(house, target="home/lock.front"))[: len(story)] == story


async def test_a_replacement_inherits_the_lines_of_the_lock_that_is_gone(house):
    house.home.press_keypad(1)
    await house.told("was used")
    was = house.host.find_target(LOCK).identity
    house.home.remove("lock.node_2")
    house.home.add("lock.node_2", "locked")
    await until(lambda: (now := house.host.find_target(LOCK)) and now.identity != was)
    assert await house.told("was used", target=LOCK)
