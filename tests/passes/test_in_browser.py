"""Every page in real Chromium, above the virtual home and a lock that does not comply."""

import os
import re

import pytest

from tests.passes.household import HOUR_MS, LAMP
from tests.support.browser import browser

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


@pytest.fixture
def expect():
    from playwright.async_api import expect

    expect.set_options(timeout=30_000)
    return expect


async def test_a_press_whose_answer_is_lost_can_be_repeated_as_one_job(house, browser, expect):
    house.home.set_state("light.lamp", "on")  # A change of state would rightly end the doubt.
    issued = await house.issue(targets=[LAMP, "home/switch.plug", "home/fan.fan"])
    guest = await browser.open(issued["link"], phone=True)
    on, off = (
        guest.get_by_label("Lamp").get_by_role("button", name=name, exact=True)
        for name in ("On", "Off")
    )

    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    await guest.route("**/guest/jobs", lose_the_answer, times=1)
    await on.tap()
    await expect(guest.get_by_text("It is safe to do the same again")).to_be_visible()
    await on.tap()
    await expect(guest.get_by_text("Sent.")).to_be_visible()
    await expect(guest.get_by_text("Now on")).to_be_visible()
    await browser.check_layout(guest, "guest")
    await off.tap()
    await on.tap()
    await house.told("Lamp off")
    await expect(guest.get_by_text("Sent.")).to_be_visible()
    actions = [call.action for call in house.home.calls if call.entity_id == "light.lamp"]
    assert actions == ["light.turn_on", "light.turn_off", "light.turn_on"]

    await guest.route("**/guest/jobs", lambda route: route.abort(), times=1)
    await off.tap()
    await expect(guest.get_by_text("No answer")).to_be_visible()
    house.home.set_state("light.lamp", "off")
    await expect(guest.get_by_label("Lamp")).to_contain_text("Now off")
    assert await guest.get_by_text("No answer").count() == 0, "an old error beside a live state"


async def test_a_guest_is_told_why_a_link_does_not_work(house, browser, expect):
    issued = await house.issue(starts=1, ends=3)
    guest = await browser.open(issued["link"], phone=True)
    await expect(guest.get_by_text("Your pass starts on")).to_be_visible()
    await expect(guest.get_by_text("and ends on")).to_be_visible()
    await expect(guest.get_by_role("listitem")).to_have_text("Lamp")
    await expect(guest.get_by_role("button")).to_have_count(0)
    await browser.check_layout(guest, "guest-early")
    house.offset_ms += 4 * HOUR_MS
    await expect(guest.get_by_text("This pass has ended.")).to_be_visible()
    await browser.check_layout(guest, "guest-ended")
    for cut in (issued["link"][:-3], issued["link"].partition("#")[0]):
        guest = await browser.open(cut, phone=True)
        await expect(guest.get_by_text("This link is not complete")).to_be_visible()


async def test_the_owner_deals_with_a_lock_that_keeps_a_code(household, browser, expect):
    household.configure(slots=(7, 8, 9, 10))
    household.home.lock.codes[10] = "55013"
    async with household.running() as house:
        await house.issue("Plumber", starts=30, ends=34)
        await house.do(await house.issue("Neighbour", locks=[]), "revocation")
        owner = await browser.sign_in(await house.site.link())
        await owner.goto(f"{house.site.url}/passes/new")
        await owner.get_by_label("Guest's name").fill("Ana")
        await owner.get_by_role("button", name="Create pass").click()
        await expect(owner.get_by_role("alert")).to_contain_text("Choose something")
        await owner.get_by_label(LAMP).check()
        await owner.get_by_label("Code for").check()
        await browser.check_layout(owner, "new-pass")
        await owner.get_by_role("button", name="Create pass").dblclick()
        await expect(owner.get_by_text("Code in the lock")).to_be_visible()
        assert await owner.locator("#code").inner_text() == house.home.lock.codes[7]
        await browser.check_layout(owner, "pass")

        await owner.get_by_label("New end").fill(house.at(100)[:16])
        await owner.get_by_role("button", name="Move the end").click()
        await expect(owner.get_by_text("The end has been moved.")).to_be_visible()
        house.home.press_keypad(7)
        house.home.lock.obeys = False
        await owner.get_by_role("button", name="Revoke").click()
        await expect(owner.get_by_role("button", name="Try again")).to_be_visible()
        await browser.check_layout(owner, "pass-stuck")
        place = owner.url

        await owner.get_by_role("link", name="Passes", exact=True).click()
        await expect(owner.get_by_text("Code may still work", exact=True)).to_be_visible()
        await browser.check_layout(owner, "passes")
        house.home.lock.obeys = True
        await owner.get_by_role("button", name="Clear slot 10").click()
        await expect(owner.get_by_text("Unknown code")).to_have_count(0)
        await owner.goto(place)
        await owner.get_by_role("button", name="Try again").click()
        await expect(owner.get_by_text("Code removed")).to_be_visible()
        assert house.home.lock.codes == {}

        await house.home.restart()
        await house.told("home was not connected")
        await owner.get_by_role("link", name="Timeline", exact=True).click()
        await browser.check_layout(owner, "timeline")
        await owner.get_by_label("Person").select_option(label="Plumber")
        await owner.get_by_role("button", name="Show").click()
        await expect(owner.get_by_text("issued to Ana")).to_have_count(0)
        await expect(owner.get_by_text("A pass was issued to Plumber")).to_be_visible()

        await owner.goto(place)
        await owner.get_by_role("button", name="Erase").click()
        await expect(owner.get_by_text("The pass and its name are erased.")).to_be_visible()


OUT_OF_PLACE = """() => [...document.querySelectorAll(".card time, nav a")].filter((each) => {
  const range = document.createRange();
  range.selectNodeContents(each);
  const card = each.closest(".card");
  if (!card) return !each.textContent.includes(" ") && range.getClientRects().length > 1;
  return range.getBoundingClientRect().right > card.getBoundingClientRect().right;
}).map((each) => each.textContent)"""


async def fits_a_small_phone(page, name):
    await page.set_viewport_size({"width": 320, "height": 640})
    if folder := os.environ.get("SCREENSHOTS"):
        await page.screenshot(path=f"{folder}/{name}-320.png", full_page=True, caret="initial")
    assert await page.evaluate("document.documentElement.scrollWidth") <= 320
    assert await page.evaluate(OUT_OF_PLACE) == []


async def test_a_host_gives_a_range_and_a_door_and_each_page_follows(household, browser, expect):
    household.home.add_everyday_devices()
    household.configure(extra="[plugins.entry]\n")
    async with household.running() as house:
        owner = await browser.sign_in(await house.site.link(), phone=True)
        await owner.goto(f"{house.site.url}/passes/new")
        await owner.get_by_label("Guest's name").fill("Ana")
        for label in (
            "Code for",
            "home/climate.hall",
            re.compile("(Open|Close) or .* Garage door"),
        ):
            await owner.get_by_label(label).check()
        await owner.get_by_label("Highest (°C)").fill("22")
        await owner.get_by_label("Note for the guest").fill("Bins go out on <b>Monday</b>.")
        await fits_a_small_phone(owner, "form")
        await owner.get_by_role("button", name="Create pass").click()
        await owner.get_by_role("link", name="Change").click()
        await owner.get_by_label(LAMP).check()
        await owner.get_by_role("button", name="Save changes").click()
        await owner.get_by_role("button", name="Show code").click()
        await expect(owner.get_by_text("Code in the lock")).to_be_visible()
        await expect(owner.locator("#code")).to_have_text(house.home.lock.codes[8])
        await fits_a_small_phone(owner, "pass")
        await expect(owner.get_by_text("has been replaced")).to_be_hidden()
        await house.do((await house.admin.get("/v1/passes")).json()["passes"][0], "code")
        await expect(owner.get_by_text("has been replaced")).to_be_visible()
        await expect(owner.locator("#code")).to_be_hidden()

        guest = await browser.open(await owner.locator("#link").inner_text(), phone=True)
        await expect(guest.get_by_text("on <b>Monday</b>.")).to_be_visible()
        await expect(guest.get_by_role("spinbutton")).to_have_attribute("max", "22")
        await guest.get_by_role("button", name="Open", exact=True).tap()
        await expect(guest.get_by_text("Waiting for your host")).to_be_visible()
        await fits_a_small_phone(guest, "guest")
        (asked,) = await house.host.consents.all()
        await house.host.consents.decide(asked.id, allow=True, by="api:admin")
        await expect(guest.get_by_text("Sent.")).to_be_visible()
        assert house.home.count("cover.open_cover") == 1

        await guest.route("**/guest/pass", lambda route: route.abort())
        await expect(guest.get_by_text("is not answering")).to_be_visible()
        await expect(guest.get_by_text(re.compile("^Now |pass works|type the code"))).to_have_count(
            0
        )

        house.offset_ms += 72 * HOUR_MS
        await expect(owner.get_by_text("Ended", exact=True)).to_be_visible()
        await expect(owner.locator("#code")).to_be_hidden()
        await expect(
            owner.get_by_role("button", name=re.compile("Revoke|Move|Copy"))
        ).to_have_count(0)
        await owner.get_by_role("link", name="Passes", exact=True).click()
        await expect(owner.get_by_text("Past passes")).to_be_visible()
        await fits_a_small_phone(owner, "list")
