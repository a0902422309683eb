"""Settings that need a restart, with a real `onceward run` and Chromium at a phone's size."""

import pytest
from anyio.to_thread import run_sync
from playwright.async_api import expect

from onceward_conformance import VirtualHome
from tests.passes.household import Household
from tests.support.inbox import SECRET, Inbox
from tests.support.processes import GatewayProcess
from tests.support.waiting import free_port, until
from tests.support.web import ADMIN_TOKEN

pytestmark = [pytest.mark.anyio, pytest.mark.interop, pytest.mark.timeout(300)]
expect.set_options(timeout=60_000)

STRANGER = """
import os
from onceward import ConfigError, Service, Settings, hookimpl
from onceward_plugins.console import Setting, SettingsForm

onceward_api = 1

class Mood(Settings, frozen=True):
    mood: str

class Moody(Service):
    settings_type = Mood

    async def start(self):
        if self.settings.mood == "fatal":
            os._exit(9)
        raise (ConfigError if self.settings.mood == "stubborn" else KeyError)("Not today.")

class Form(SettingsForm):
    title, summary = "Moods", "It loads, and never starts."

    async def settings(self, host, table):
        return [Setting(key="mood", label="Mood")]

@hookimpl
def register_service():
    return Moody
"""


@pytest.fixture
async def gateway(tmp_path, monkeypatch):
    """It has a stranger's plugin installed, and its console's address as `url`."""
    info = tmp_path / "site" / "moody-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: moody\nVersion: 1\n")
    points = "[onceward]\nmoody = moody\n[onceward.settings]\nmoody = moody:Form\n"
    (info / "entry_points.txt").write_text(points)
    (info.parent / "moody.py").write_text(STRANGER)
    monkeypatch.setenv("PYTHONPATH", str(info.parent))
    listen = f"127.0.0.1:{free_port()}"
    async with VirtualHome() as home:
        household = Household(tmp_path, home)
        household.configure(slots=())
        household.config.write_text(household.config.read_text().replace("127.0.0.1:0", listen))
        process = GatewayProcess(household.config)
        process.url = f"http://{listen}"
        await run_sync(process.start)
        try:
            await until(lambda: "Connected to Home Assistant" in process.log)
            yield process
        finally:
            process.kill()


async def open_settings(browser, gateway):
    return await browser.sign_in(f"{gateway.url}/settings#token={ADMIN_TOKEN}", phone=True)


async def tap(page, link, button, **fields):
    await page.get_by_role("link", name=link, exact=True).tap()
    for label, value in fields.items():
        await page.get_by_label(label).fill(value)
    await page.get_by_role("button", name=button).tap()


async def test_an_owner_sets_a_household_up_with_no_terminal(gateway, browser):
    page = await open_settings(browser, gateway)
    restarted = page.get_by_text("has restarted, and the change is in force")
    await page.get_by_role("link", name="Door codes").tap()
    await page.get_by_label("home/lock.node_2").fill("8-10")
    await browser.check_layout(page, "settings-locks")
    await page.get_by_role("button", name="Save").tap()
    await expect(page.get_by_role("status")).to_contain_text("Saved, and in force")

    with Inbox() as inbox:
        # Or a quick restart is over before the test has looked.
        await page.route("**/settings/restarting", lambda route: route.abort())
        await tap(page, "Notices", "Turn on", Addresses=inbox.url)
        await expect(page.get_by_role("heading", name="Restarting")).to_be_visible()
        await page.unroute_all(behavior="wait")
        await expect(restarted).to_be_visible()
        await tap(page, "Notices", "Send a test")
        await expect(page.get_by_role("status")).to_contain_text("Sent to address 1")
        await browser.check_layout(page, "settings-notices")
        assert any("Notices reach you here" in text for text in inbox.texts)
        await page.get_by_role("button", name="Turn off").tap()
        await expect(page.locator("#settings-notify .badge")).to_have_text("Off")

    for title in ("Locks and doors", "People", "Scripts", "Assistants", "Calendars"):
        await page.locator("main").get_by_role("link", name=title, exact=True).tap()
        await page.get_by_role("button", name="Turn on").tap()
        await expect(restarted).to_be_visible()
    await browser.check_layout(page, "settings")
    async with page.expect_download() as download:
        await page.get_by_role("button", name="Download a backup").tap()
    assert (await (await download.value).path()).read_bytes().startswith(b"PK")
    await page.get_by_role("button", name="Run a check-up").tap()
    await expect(page.get_by_role("heading", name="Check-up")).to_be_visible()
    await browser.check_layout(page, "settings-doctor")
    await page.get_by_role("link", name="All settings").tap()
    await page.locator("#settings-bookings").get_by_role("link", name="Open its page").tap()
    await expect(page.get_by_role("link", name="Add a calendar")).to_be_visible()
    assert SECRET not in gateway.log
    assert "Traceback" not in gateway.log
    assert await run_sync(gateway.stop) == 0


async def test_a_change_that_does_not_start_is_undone_and_the_owner_is_told(gateway, browser):
    page, before = await open_settings(browser, gateway), gateway.config.read_bytes()
    for mood, told in (("stubborn", "Not today"), ("clumsy", "moody did not start")):
        await tap(page, "Moods", "Turn on", Mood=mood)
        await expect(page.get_by_role("alert")).to_contain_text(told)
        assert gateway.config.read_bytes() == before
    await browser.check_layout(page, "settings-undone")

    await tap(page, "Moods", "Turn on", Mood="fatal")
    assert await run_sync(gateway.process.wait, 60) == 9
    await run_sync(gateway.start)
    await expect(page.get_by_role("alert")).to_contain_text("stopped before the change")
    assert gateway.config.read_bytes() == before

    by_hand = before + b'\n[plugins.moody]  # mine\nmood = "stubborn"\n'
    gateway.config.write_bytes(by_hand)
    await page.reload()
    await page.get_by_role("button", name="Apply the edits").tap()
    await expect(page.get_by_role("alert")).to_contain_text("Not today")
    assert gateway.config.read_bytes() == before
    assert gateway.config.with_name("gateway.toml.failed").read_bytes() == by_hand
