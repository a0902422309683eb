"""The pages under double taps, second devices, outages and ended sessions, in real Chromium."""

import pytest
from playwright.async_api import expect

from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_conformance import Broker
from tests.identity.house import PHONE, TAG, broker_table
from tests.identity.test_pages import button
from tests.support.browser import browser  # noqa: F401
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

LONG = "Wolfeschlegelstein" * 5


async def visit(house, browser, path, role):  # noqa: F811
    """A phone whose clock the test can move on, and the questions that it has been asked."""
    token = await house.site.token(role)
    page = await browser.sign_in(f"{house.site.url}/identity/{path}#token={token}", phone=True)
    await page.clock.install()
    await page.reload()
    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    return page, questions


async def after_a_poll(page, check):
    async def passes():
        await page.clock.fast_forward(5000)
        try:
            await check()
        except AssertionError:
            return False
        return True

    await until(passes, 30)


async def shows(place, text):
    await after_a_poll(place.page, lambda: expect(place).to_contain_text(text, timeout=700))


async def end_sessions(house):
    credentials = house.site.web.credentials
    (own,) = credentials.all()
    await house.host.write(lambda tx: credentials.revoke(tx, own.id, by="test"))


async def test_the_owners_page_never_acts_on_old_data_or_by_halves(house, browser):  # noqa: F811
    zoe, maxi = await house.add("Zoë", PHONE), await house.add("Max")
    await house.add(LONG)
    await house.track(TAG, "not_home", friendly_name=LONG)
    page, questions = await visit(house, browser, "admin.html", "admin")
    editor, badge = page.locator("#editor"), page.locator("#everyone tr", has_text="Zoë")
    await expect(badge.locator(".badge.ok")).to_have_text("Home")
    await house.track(PHONE, "not_home")
    await shows(badge, "Away")
    await browser.check_layout(page, "identity-long-people")

    await house.post(f"/people/{maxi}", chore_reminder_style="gentle")
    await button(page, "Max").click()
    await expect(editor.get_by_label("Reminder style")).to_have_value("gentle")
    await editor.get_by_label("Nickname").fill("Maxi")
    await editor.get_by_label("Chores Separate").fill("dishes, litter")
    await button(editor, "Save").click()
    await expect(editor.get_by_role("alert")).to_contain_text("Litter cannot")
    assert (await house.person(maxi))["nickname"] is None
    await house.post(f"/people/{maxi}", name="Maximilian", note="Has a key")
    await editor.get_by_label("Chores Separate").fill("dishes")
    await button(editor, "Save").click()
    await expect(editor.get_by_label("Note")).to_have_value("Has a key")
    record = await house.person(maxi)
    assert (record["name"], record["nickname"]) == ("Maximilian", "Maxi")

    await expect(editor.locator("#attach select")).not_to_contain_text(PHONE)
    await editor.get_by_label("Tracker").select_option(TAG)
    await button(editor, "Add device").click()
    await expect(editor.locator("#devices")).to_contain_text(TAG)
    for end, place, text in (
        ("2027-01-01T10:00", "#grant", "has passed"),
        ("2027-02-01T10:00", "#rights", "2027-02-01 10:00"),
        ("", "#rights", "No end"),
    ):
        await editor.locator("#grant select").select_option("lock.node_2")
        await editor.get_by_label("Until").fill(end)
        await button(editor, "Grant").click()
        await expect(editor.locator(place)).to_contain_text(text)
        await expect(editor.locator("#grant")).to_have_attribute("aria-busy", "false")
    (question,) = questions
    assert "until 2027-02-01 10:00. It would now be with no end." in question
    house.home.remove("lock.node_2")
    await shows(editor.locator("#rights"), "Denied now")
    await browser.check_layout(page, "identity-long-editor")
    assert await editor.evaluate("dialog => dialog.scrollWidth <= dialog.clientWidth")
    await button(editor, "Close").click()

    async def open_tab(name):
        await page.locator("nav.tabs").get_by_role("link", name=name).click()

    async def select(date):
        await page.get_by_label("Last visited before").fill(date)
        await expect(page.locator("#stale input")).to_have_count(0)
        await button(page, "Select all").click()
        await expect(page.locator("#stale :checked")).to_have_count(3)

    await open_tab("History")
    await expect(page.locator("#visits .badge")).to_have_text("Away")
    await browser.check_layout(page, "identity-long-history")
    house.wait(hours=48)
    await open_tab("Prune")
    await select("2027-01-16")
    await select("2027-01-17")
    await open_tab("Access log")
    await expect(page.locator("#checks")).to_contain_text("Nothing has asked")
    await house.may(zoe, "lock.node_2", via=LONG)
    await shows(page.locator("#checks"), "Denied")
    await browser.check_layout(page, "identity-long-access")
    await open_tab("Prune")
    await expect(page.locator("#stale input")).to_have_count(0)
    await select("2027-01-17")
    await browser.check_layout(page, "identity-long-prune")
    await house.track(PHONE)
    await house.track(PHONE, "not_home")
    await button(page, "Delete selected").click()
    await expect(page.get_by_role("alert")).to_contain_text("since Zoë came home")
    assert questions[-1].endswith(f"Maximilian, {LONG}, Zoë")
    assert len(await house.names()) == 3

    await end_sessions(house)
    await open_tab("People")
    await expect(page.locator("#trouble").get_by_role("link")).to_have_text("Sign in")


async def test_a_panel_asks_first_acts_once_and_forgets_what_is_over(closed, browser):  # noqa: F811
    async with Broker() as broker:
        closed.configure(adapters=broker_table("broker", broker))
        async with closed.open() as house:
            await use_panel(house, browser, broker)


async def use_panel(house, browser, broker):  # noqa: F811
    person = await house.add(LONG)
    await house.post(f"/people/{person}", nickname="Wolf")
    await house.add("Oma")
    await house.track(PHONE, friendly_name="Pixel 9")
    page, _ = await visit(house, browser, "dashboard.html?device_id=hall", "kiosk")
    outcome, oma = page.locator("#outcome"), page.locator(".tile", has_text="Oma")

    async def open_register():
        await page.get_by_role("link", name="Register or add").click()
        await expect(page.locator("video")).not_to_have_js_property("videoWidth", 0)

    async def returns_after(milliseconds):
        await page.clock.fast_forward(milliseconds)
        await page.wait_for_url("**/dashboard.html?device_id=hall")

    await open_register()
    await page.get_by_label("Your name").fill("wolf")
    await button(page, "Register me").dblclick(delay=100)
    await expect(outcome).to_contain_text(f"{LONG} is already registered")
    await browser.check_layout(page, "identity-long-question")
    record = await house.person(person)
    assert (record["identifiers"], record["has_photo"]) == ([], False)
    await page.get_by_role("button", name="Pixel 9").click()
    await expect(outcome).to_contain_text("I have added this device")
    assert (await house.person(person))["identifiers"][0]["registered_via"] == "hall"
    await returns_after(5000)

    await open_register()
    lost = []

    async def lose_answer(route):
        lost.append(await route.fetch())

    await page.route("**/register/guest", lose_answer, times=1)
    await button(page, "Add a guest").click()
    await until(lambda: lost)
    await page.clock.fast_forward(15_000)
    await expect(outcome).to_contain_text("not answering")
    await button(page, "Add a guest").dblclick(delay=100)
    await expect(outcome).to_contain_text("Guest 1")
    await expect(button(page, "Add a guest")).to_be_hidden()
    assert await house.names() == ["Oma", LONG, "Guest 1"]
    await button(page, "Add someone else").click()
    await returns_after(120_000)

    await page.route("**/presence/manual", lambda route: route.abort(), times=1)
    await button(oma, "Home").click()
    await expect(oma).to_contain_text("not answering")
    await after_a_poll(page, lambda: expect(oma).not_to_contain_text("not answering", timeout=700))
    await browser.check_layout(page, "identity-long-dashboard")

    provider, weather = house.host.providers["broker"], page.locator("#weather")
    await until(lambda: provider.ready)
    async with connect(BrokerSettings(url=broker.url)) as link:
        await link.publish("smarthome/weather/current", b'{"temperature": 7}')
    await shows(weather, "7°")
    await broker.stop()
    await until(lambda: not provider.ready)
    await broker.start()
    await until(lambda: provider.ready, 30)
    await after_a_poll(page, lambda: expect(weather).to_be_hidden(timeout=700))

    await end_sessions(house)
    await shows(page.locator("#trouble"), "This panel is signed out")
    await expect(page.locator(".tile")).to_have_count(0)
    await browser.check_layout(page, "identity-signed-out")
