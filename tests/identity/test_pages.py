"""The three pages, in real Chromium."""

import pytest
from playwright.async_api import expect

from tests.identity.house import PHONE, TAG, WORK_PHONE
from tests.support.browser import browser  # noqa: F401

pytestmark = [pytest.mark.anyio, pytest.mark.interop]
expect.set_options(timeout=30_000)

MARKUP = '<img src=x onerror="throw 1"><b>Bold'


@pytest.fixture
def visit(house, browser):  # noqa: F811
    async def visit(name, role, **options):
        token = await house.site.token(role, f"{role}-{name}")
        page = await browser.sign_in(
            f"{house.site.url}/identity/{name}.html#token={token}", **options
        )
        await page.wait_for_load_state()
        return page

    visit.check_layout = browser.check_layout
    return visit


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


async def check_panel(visit, page, name):
    """Every target is large, and nothing deletes or leads to the owner's page."""
    await visit.check_layout(page, f"identity-{name}")
    for target in await page.locator("main :is(a, button, label):visible").all():
        box = await target.bounding_box()
        assert min(box["width"], box["height"]) >= 56, await target.inner_text()
    assert await page.locator("a[href*=admin], .danger, main b").count() == 0


async def test_registering_at_a_panel_with_a_photo_a_choice_no_device_and_a_guest(house, visit):
    page = await visit("register", "kiosk")
    outcome = page.locator("#outcome")
    await expect(page.locator("video")).not_to_have_js_property("videoWidth", 0)
    await page.get_by_label("Your name").fill("Zoë")
    await button(page, "Register me").click()
    await expect(outcome).to_contain_text("cannot see your phone")

    await house.track(PHONE, friendly_name="Pixel 9")
    await button(page, "Register me").click()
    await expect(outcome).to_contain_text("Is this your phone or tag? It will stand for Zoë.")
    await expect(page.locator("#candidates button")).to_contain_text(["Pixel 9", "No, go back"])
    await button(page, "No, go back").click()
    await house.track(WORK_PHONE, friendly_name=MARKUP)
    await button(page, "Register me").click()
    await expect(page.locator("#candidates button")).to_have_count(3)
    await check_panel(visit, page, "register")
    assert await house.names() == []
    await page.get_by_role("button", name=WORK_PHONE).click()
    await expect(outcome).to_contain_text("Welcome, Zoë")

    await button(page, "Add someone else").click()
    await page.get_by_label("Your name").fill(MARKUP)
    await page.get_by_label("I don't have a phone or tag").check()
    await button(page, "Register me").click()
    await expect(outcome).to_contain_text(MARKUP)
    await button(page, "Add someone else").click()
    await button(page, "Add a guest").click()
    await expect(outcome).to_contain_text("Guest 1")
    people = (await house.get("/people"))["people"]
    assert [([d["entity_id"] for d in p["identifiers"]], p["has_photo"]) for p in people] == [
        ([], True),
        ([WORK_PHONE], True),
        ([], True),
    ]


async def test_the_dashboard_follows_presence_and_admits_an_outage(house, visit):
    await house.add("Zoë", PHONE, photo_id=await house.upload())
    await house.track(PHONE, area_id="living_room")
    await house.add("Linus", TAG)
    await house.track(TAG, "not_home")
    oma = await house.add("Oma")
    await house.add(MARKUP)
    page = await visit("dashboard", "kiosk")

    def tile(name):
        return page.locator(".tile", has_text=name)

    await expect(tile("Zoë")).to_contain_text("Home living room")
    await expect(tile("Zoë").locator("img")).to_have_js_property("naturalWidth", 1)
    await expect(tile("Linus").locator(".badge")).to_have_text("Away")
    await expect(tile("Linus").get_by_role("button")).to_have_count(0)
    await expect(tile(MARKUP).locator(".badge")).to_have_text("Unknown")
    await button(tile("Oma"), "Home").click()
    await expect(button(tile("Oma"), "Home")).to_have_attribute("aria-pressed", "true")
    assert await house.is_home(oma) is True
    await check_panel(visit, page, "dashboard")

    await house.cut_off()
    await expect(page.locator("#trouble")).to_have_text("Home Assistant cannot be reached.")
    await expect(tile("Linus").locator(".badge")).to_have_text("Unknown")
    await page.context.set_offline(True)
    await expect(page.locator("#trouble")).to_have_text("The gateway is not answering.")
    await expect(tile("Oma").locator(".badge")).to_have_text("Unknown")
    await page.context.set_offline(False)
    assert (await page.goto(f"{house.site.url}/identity/admin.html")).status == 403


async def test_the_dashboard_shows_the_weather(closed, publish, browser):  # noqa: F811
    token = await closed.site.token("kiosk")
    page = await browser.sign_in(f"{closed.site.url}/identity/dashboard.html#token={token}")
    await expect(page.locator("#weather")).to_have_text("5° · Rain · Lyon")
    await expect(page.locator("#nobody")).to_be_visible()
    await browser.check_layout(page, "identity-weather")


async def test_the_owner_edits_a_person_their_devices_rights_and_chores(house, visit):
    await house.add("Zoë", PHONE)
    maya = await house.add("Maya", photo_id=await house.upload())
    page = await visit("admin", "admin", timezone_id="America/Denver")
    await button(page, "Maya").click()
    editor = page.locator("#editor")
    await editor.get_by_label("Nickname").fill("zoë")
    await editor.get_by_label("Note").fill(MARKUP)
    await editor.get_by_label("Chores Separate").fill("dishes, trash")
    await editor.get_by_label("Exempt from chores").check()
    await button(editor, "Save").click()
    await expect(editor.get_by_role("alert")).to_have_text("zoë already means Zoë.")
    await editor.get_by_label("Nickname").fill("May")
    await button(editor, "Save").click()
    await expect(editor.get_by_role("status")).to_have_text("Saved.")

    await editor.get_by_label("Tracker").select_option(label="One that is not listed…")
    await editor.locator("#attach").get_by_label("Its entity id").fill(TAG)
    await button(editor, "Add device").click()
    await expect(editor.locator("#devices")).to_contain_text(TAG)
    await editor.locator("#grant select").select_option("lock.node_2")
    await editor.get_by_label("Until").fill("2027-01-17T18:00")
    await editor.get_by_label("Reason").fill(MARKUP)
    await button(editor, "Grant").click()
    await expect(editor.locator("#rights")).to_contain_text("2027-01-17 18:00")
    await button(editor, "Make a token").click()
    await expect(editor.locator("code.secret")).to_contain_text("ow_")
    await editor.locator("#rights").scroll_into_view_if_needed()
    await visit.check_layout(page, "identity-editor")
    assert await page.locator("main b").count() == 0
    record = await house.person(maya)
    assert (record["nickname"], record["note"], record["chore_exempt"]) == ("May", MARKUP, True)
    assert record["chore_assignments"] == ["dishes", "trash"]
    assert record["device_grants"][0]["expires_at"] == "2027-01-17T18:00:00+01:00"

    for place, name in (("#rights", "Revoke"), ("#devices", "Remove"), ("#tokens", "Revoke")):
        await button(editor.locator(place), name).click()
        await expect(editor.locator(place)).to_contain_text("None.")
    await button(editor, "Clear photos").click()
    await expect(editor.locator("#pictures")).to_be_hidden()
    await button(editor, "Delete this person").click()
    await expect(editor).to_be_hidden()
    assert await house.names() == ["Zoë"]


async def test_the_owner_reads_history_and_the_access_log_and_prunes(house, visit):
    zoe, oma = await house.add("Zoë", PHONE), await house.add("Oma")
    await house.add(MARKUP)
    await house.post("/register/guest")
    await house.post("/presence/manual", person_id=oma, home=True)
    await house.post(f"/people/{zoe}/device-grants", entity_id="lock.node_2")
    await house.may(zoe, "lock.node_2", via="front-door")
    await house.may(oma, "lock.node_2", via=MARKUP)
    house.wait(hours=100)
    page = await visit("admin", "admin")
    await expect(button(page, MARKUP)).to_be_visible()
    await visit.check_layout(page, "identity-people")

    async def open_tab(name):
        await page.locator("nav.tabs").get_by_role("link", name=name).click()

    await open_tab("History")
    await expect(page.locator("#visits")).to_contain_text("departure never observed")
    await expect(page.locator("#together")).to_contain_text("Zoë and Oma")
    await visit.check_layout(page, "identity-history")
    await page.get_by_role("combobox").select_option(label="Zoë")
    await button(page, "Show").click()
    await expect(page.locator("#visits tbody tr")).to_have_count(1)

    await open_tab("Access log")
    await expect(page.locator("#checks .badge")).to_have_text(["Denied", "Allowed"])
    await visit.check_layout(page, "identity-access")

    await open_tab("Prune")
    await page.get_by_label("Last visited before").fill("2027-01-19")
    await button(page, "Select all").click()
    await expect(page.locator("#stale :checked")).to_have_count(3)
    await page.locator("#stale").get_by_label("Oma").uncheck()
    await visit.check_layout(page, "identity-prune")
    assert await page.locator("main b").count() == 0
    await button(page, "Delete selected").click()
    await expect(page.get_by_role("status")).to_have_text("Deleted 2 people.")
    assert await house.names() == ["Oma", "Zoë"]
