"""Consent, passes, bookings and Settings on a phone, while another device changes things."""

import re

import pytest
from playwright.async_api import expect

from onceward_conformance import Broker, VirtualHome
from tests.bookings.feeds import event, feed
from tests.bookings.site import Let, booking_site
from tests.cloudlink.schemas import checked_cloud
from tests.console.heated import file_grant
from tests.console.test_truthful_pages import POWER, add_grant, browser, button
from tests.passes.household import LAMP, Household
from tests.support.waiting import until

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

PLUG = "home/switch.plug"
ASKING = "".join(file_grant(who, POWER, LAMP, "ask = true") for who in ("api:ana", "api:bo"))


@pytest.fixture
async def let(tmp_path):
    async with VirtualHome() as home:
        with booking_site() as site:
            let = Let(tmp_path, home, site)
            let.follow(ASKING)
            async with let.running():
                yield let


@pytest.fixture
async def page(let, browser):
    page = await browser.sign_in(await let.site.link(), phone=True)
    yield page
    for context in page.context.browser.contexts:
        await context.close()


async def ask(let, name):
    job = {"job_id": "1", "capability": POWER, "target": LAMP, "arguments": {"value": True}}
    caller = await let.site.client("caller", name)
    return (await caller.post("/v1/jobs", json=job)).json()["consent"]


async def test_an_answer_meant_for_one_request_never_reaches_the_next(let, page):
    first, second = await ask(let, "ana"), await ask(let, "bo")
    await page.reload()
    allow = button(page, "Allow once")
    await allow.first.focus()
    await let.host.consents.decide(first, allow=False, by="api:admin")
    await expect(allow).to_have_count(1)
    await expect(allow).not_to_be_focused()
    await allow.tap()
    assert (await let.host.consents.wait(second)).state == "allowed"


async def test_a_button_that_takes_anothers_place_takes_no_tap_at_once(let, page):
    ana = event("a", let.day(5), let.day(7), "Reserved - Ana")
    await let.shows(feed(ana))
    await page.goto(f"{let.site.url}/bookings")
    # Whether a finger would hit the first End, before and just after the list changes.
    await page.locator("#bookings").evaluate(
        """list => {
          function isHit() {
            const button = list.querySelector("[formaction$=end]");
            const { x, y, width, height } = button.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2) === button;
          }
          window.hits = new Promise((resolve) => {
            const before = isHit();
            const watcher = new MutationObserver(() => resolve([before, isHit()]));
            watcher.observe(list, { childList: true });
          });
        }"""
    )
    await let.shows(feed(ana, event("b", let.day(2), let.day(4), "Reserved - Bo")))
    assert await page.evaluate("hits") == [True, False]


async def test_a_request_says_what_would_stop_the_job_in_spite_of_a_yes(let, page, browser):
    asked = await ask(let, "ana")
    card = page.locator(".consent")
    await expect(card).to_contain_text("api:ana asks")
    await expect(card.locator(".notice")).to_have_count(0)
    await let.host.ask("tokens.revoke", object, name="ana")
    await expect(card).to_contain_text("is revoked")
    await browser.check_layout(page, "consent-in-vain")
    await page.goto(f"{let.site.url}/consents/{asked}")
    await let.home.stop()
    await expect(card).to_contain_text("The connection home is down.")


async def test_an_old_form_of_a_pass_undoes_no_change_from_elsewhere(let, page):
    async def stored():
        return (await let.admin.get(f"/v1/passes/{issued['id']}")).json()

    issued = await let.issue(targets=[LAMP, PLUG], locks=[])
    place = f"{let.site.url}/passes/{issued['id']}"
    await page.goto(f"{place}/change")
    await let.change(issued, targets=[LAMP])
    await page.get_by_label("Guest's name").fill("Anna")
    await button(page, "Save changes").tap()
    await expect(page.get_by_role("alert")).to_contain_text("has changed since")
    await page.reload()
    await page.get_by_label("Guest's name").fill("Anna")
    await button(page, "Save changes").tap()
    await expect(page.get_by_role("heading", name="Pass for Anna")).to_be_visible()
    assert [each["target"] for each in (await stored())["targets"]] == [LAMP]

    extended = (await let.change(issued, ends_at=let.at(100))).json()
    await button(page, "Move the end").tap()
    await expect(page.get_by_role("alert")).to_contain_text("has changed since")
    assert (await stored())["ends_at_ms"] == extended["ends_at_ms"]


async def test_a_pass_and_a_grant_name_a_device_that_is_gone(let, page, browser):
    await let.issue(targets=[LAMP, PLUG], locks=[])
    await add_grant(let.site, "api:admin", targets=[PLUG])
    await page.goto(f"{let.site.url}/passes")
    await expect(page.locator("td .badge")).to_have_text(["Active"])
    let.home.remove("switch.plug")
    await expect(page.locator("td .badge")).to_have_text(["Active", f"{PLUG} is not found"])
    await browser.check_layout(page, "passes-device-gone")
    await page.get_by_role("link", name="Ana").tap()
    await expect(page.locator("#pass")).to_contain_text(f"{PLUG} is not found")
    await browser.check_layout(page, "pass-device-gone")
    await page.goto(f"{let.site.url}/grants?q=api:admin")
    await expect(page.locator(".grant .badge")).to_have_text("Held up")


async def test_a_viewer_reads_no_guests_note(let, page, browser):
    path = f"/passes/{(await let.issue(note='The Wi-Fi password is swordfish'))['id']}"
    await page.goto(let.site.url + path)
    await expect(page.get_by_text("swordfish")).to_be_visible()
    looker = await browser.sign_in(await let.site.link("viewer"), phone=True)
    await looker.goto(let.site.url + path)
    await expect(looker.get_by_role("heading", name="Pass for Ana")).to_be_visible()
    assert "swordfish" not in await looker.content()
    viewer = await let.site.client("viewer")
    for each in ("/v1/passes", f"/v1{path}", "/passes", "/v1/timeline", "/grants"):
        assert "swordfish" not in (await viewer.get(each)).raise_for_status().text


async def test_a_calendars_old_form_or_preview_undoes_no_change_from_elsewhere(let, page, browser):
    other, stale = await page.context.new_page(), await page.context.new_page()
    await let.shows(feed(event("a", let.day(2), let.day(4), "Reserved - Ana")))
    for each, check_out in ((page, "09:00"), (other, "10:00"), (stale, "12:00")):
        await each.goto(f"{let.site.url}/bookings/calendar?name=flat")
        await each.get_by_label("Check-out").fill(check_out)
    let.home.remove("light.lamp")
    await until(lambda: not let.host.find_target(LAMP))
    for each in (page, other):
        await button(each, "Preview").tap()
        await expect(each.get_by_text(f"Its guests do not get {LAMP}")).to_be_visible()
    await browser.check_layout(page, "bookings-preview-lacking")
    await button(other, "Save").tap()
    await expect(other.get_by_text("The calendar flat is saved.")).to_be_visible()
    for each, label in ((page, "Save"), (stale, "Preview")):
        await button(each, label).tap()
        await expect(each.get_by_role("alert")).to_contain_text("has changed since")
    assert 'check_out = "10:00"' in let.config.read_text()


async def test_a_message_warns_of_a_code_that_fails_and_an_ending_names_its_guest(
    let, page, browser
):
    let.home.lock.obeys = False
    await let.shows(feed(event("a", let.day(0), let.day(4), "Reserved - Ana")))
    await page.goto(f"{let.site.url}/bookings")
    await expect(page.locator(".badge.bad")).to_have_text("Code not in the lock")
    await button(page, "Message").tap()
    await expect(page.locator(".notice.bad")).to_contain_text("Code not in the lock")
    await browser.check_layout(page, "bookings-message-warned")
    await page.get_by_role("link", name="Back").tap()
    async with page.expect_event("dialog") as asked:
        await button(page, "End").tap()
    assert re.match(r"End the stay of Ana, from [\w ]+, 15:00\?", (await asked.value).message)
    await expect(page.get_by_text("Ended by you")).to_be_visible()


async def test_settings_follow_a_plugin_that_loses_its_link(tmp_path, browser):
    async with VirtualHome() as home, Broker() as broker, checked_cloud(broker.url) as cloud:
        house = Household(tmp_path, home)
        house.configure(extra=cloud.enrol().table(tmp_path))
        async with house.running():
            page = await browser.sign_in(await house.site.link(), phone=True)
            await page.goto(f"{house.site.url}/settings")
            badge = page.locator("#settings-cloudlink .badge")
            await expect(badge).to_have_text("On")
            await broker.stop()
            await expect(badge).to_have_text("On, not ready")
            await browser.check_layout(page, "settings-not-ready")
