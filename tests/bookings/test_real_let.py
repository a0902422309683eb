"""Bookings in real Chromium, with real Home Assistant and the Z-Wave JS driver's mock lock."""

import json
import re

import pytest
from websockets.sync.client import connect

from tests.bookings.feeds import CLOSED, airbnb, event, feed
from tests.bookings.site import SECRET, Let
from tests.passes.household import LOCK
from tests.passes.test_real_stay import RealHome
from tests.support.browser import browser
from tests.support.waiting import until
from tests.support.zwave import UserCodeLock

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

DIMMER, HALL = "home/light.dimmer", "home/climate.hall"


@pytest.fixture
def stopped(lab, tmp_path, site):
    return Let(tmp_path, RealHome(lab), site)


@pytest.fixture
def expect():
    from playwright.async_api import expect

    expect.set_options(timeout=30_000)
    return expect


def attributes(lab, entity_id):
    return lab.api.get(f"/states/{entity_id}").json()["attributes"]


def command(lab, **message):
    with connect(f"{lab.url.replace('http', 'ws')}/api/websocket", proxy=None) as socket:
        for each in ({"type": "auth", "access_token": lab.token}, {"id": 1, **message}):
            socket.recv()
            socket.send(json.dumps(each))
        answer = json.loads(socket.recv())
    assert answer["success"], answer


async def test_a_calendar_of_home_assistant_makes_and_moves_passes(stopped, lab):
    let, flows = stopped, "/config/config_entries/flow"
    flow = lab.api.post(flows, json={"handler": "local_calendar"}).json()
    entry = lab.api.post(f"{flows}/{flow['flow_id']}", json={"calendar_name": "Flat"}).json()
    await until(lambda: lab.state("calendar.flat"))

    def put(verb, summary, start, end, rrule=None, **more):
        fields = {"summary": summary, "dtstart": start, "dtend": end}
        fields |= {"rrule": rrule} if rrule else {}
        command(lab, type=f"calendar/event/{verb}", entity_id="calendar.flat", event=fields, **more)

    put("create", "Reserved - Ana", let.day(2), let.day(4))
    put("create", "Blocked", let.day(4), let.day(5))
    put("create", "Cleaner", f"{let.day(6)}T10:00Z", f"{let.day(6)}T12:00Z", "FREQ=DAILY;COUNT=2")
    table = f'[plugins.bookings.calendars.flat]\nentity = "home/calendar.flat"\nlocks = ["{LOCK}"]'
    let.configure(extra=table)
    async with let.running():
        await let.shows(None)
        assert [each["name"] for each in await let.passes()] == ["Ana", "Cleaner", "Cleaner"]
        assert (await let.windows())[0] == (let.ms(2, 15), let.ms(4, 11))
        assert 'value="home/calendar.flat"' in await let.page("/bookings/calendar")
        days = {"start": f"{let.day(2)}T12:00Z", "end": f"{let.day(2)}T13:00Z"}
        (ana,) = lab.api.get("/calendars/calendar.flat", params=days).json()
        put("update", "Reserved - Ana", let.day(1), let.day(3), uid=ana["uid"])
        await let.shows(None)
        moved = await let.windows()
        assert (len(moved), moved[0]) == (3, (let.ms(1, 15), let.ms(3, 11)))
        lab.api.delete(f"/config/config_entries/entry/{entry['result']['entry_id']}")
        await let.shows(None, times=3)
        (finding,) = await let.about_calendars()
        assert "cannot be read" in finding.detail and await let.windows() == moved


async def test_a_host_adds_a_calendar_on_a_phone_and_answers_its_question(stopped, browser, expect):
    let = stopped
    others = (
        event("a", let.day(1), let.day(3), "Reserved - Maria Fernanda de los Ángeles Ruiz"),
        airbnb("b", let.day(3), let.day(6), "HMAAAA1111"),
        event("x", let.day(20), let.day(22), "Airbnb (Not available)"),
    )
    let.configure(extra="[plugins.bookings]\n")
    async with let.running():
        owner = await browser.sign_in(await let.site.link(), phone=True)
        await owner.goto(f"{let.site.url}/bookings")
        await owner.get_by_role("link", name="Add a calendar").click()
        await owner.get_by_label("Name", exact=True).fill("flat")
        await owner.get_by_label("Calendar's address").fill(let.feed.url)
        await owner.locator(f'[name=locks][value="{LOCK}"]').check()
        await owner.get_by_label(HALL).check()
        await owner.locator(f'[name="min {HALL} celsius"]').fill("17")
        let.feed.answer = b"<html>Sign in</html>"
        await owner.get_by_role("button", name="Preview").click()
        await expect(owner.get_by_role("alert")).to_contain_text("a web page, not a calendar")
        await browser.check_layout(owner, "bookings-form")
        let.feed.answer = feed(*others, event("c", let.day(8), let.day(10), CLOSED))
        await owner.get_by_role("button", name="Preview").click()
        await expect(owner.get_by_text("Gets a pass")).to_have_count(3)
        await browser.check_layout(owner, "bookings-preview")
        await owner.get_by_role("button", name="Save").click()
        await expect(owner.get_by_text("Pass is ready")).to_have_count(3)

        await let.shows(feed(*others, event("c", let.day(8), let.day(13), CLOSED)))
        await expect(owner.get_by_text("Waits for you")).to_be_visible()
        await browser.check_layout(owner, "bookings")
        await owner.get_by_role("button", name="More than one guest").click()
        await expect(owner.get_by_text("Pass is ready")).to_have_count(4)
        assert SECRET not in await owner.content()
        await owner.get_by_role("button", name="Message").first.click()
        await expect(owner.locator("#message")).to_contain_text(re.compile(r"code is \d{6}"))
        await browser.check_layout(owner, "bookings-message")


async def test_a_stay_runs_its_course_with_nothing_done_by_the_host(stopped, lab, browser, expect):
    let, lock = stopped, UserCodeLock(lab, 2)
    warmth = f'ranges."{HALL}".celsius = {{ min = 17, max = 22 }}'
    let.follow(warmth, targets=(DIMMER, HALL), poll_s=1, retry_s=30)
    async with let.running():
        let.feed.answer = feed(airbnb("a", let.day(1), let.day(3), "HMAAAA1111"))
        assert await until(let.windows) == [(let.ms(1, 15), let.ms(3, 11))]
        message = await let.message()
        code, link = re.search(r"code is (\d+)", message)[1], re.search(r"http\S+", message)[0]
        assert lock.codes() == {}

        let.go_to(1, 15)
        await until(lambda: lock.codes() == {8: code})
        guest = await browser.open(link, phone=True)
        await guest.get_by_role("slider").fill("40")
        await until(lambda: attributes(lab, "light.dimmer").get("brightness") == 102)
        heating = guest.get_by_role("spinbutton")
        await expect(heating).to_have_attribute("max", "22")
        await heating.fill("21.5")
        await heating.press("Enter")
        await until(lambda: attributes(lab, "climate.hall")["temperature"] == 21.5)

        async def is_extended():
            return [end for _, end in await let.windows()] == [let.ms(5, 11)]

        let.feed.answer = feed(airbnb("b", let.day(1), let.day(5), "HMAAAA1111"))
        await until(is_extended)
        extended, let.feed.answer = let.feed.answer, feed()
        let.go_to(3, 12)
        await until(let.about_calendars)
        assert await is_extended() and lock.codes() == {8: code}

        let.feed.answer = extended
        let.go_to(5, 11)
        await until(lambda: lock.codes() == {})
        await guest.reload()
        await expect(guest.get_by_text("This pass has ended.")).to_be_visible()
        assert [each["state"] for each in await let.passes()] == ["ended"]
