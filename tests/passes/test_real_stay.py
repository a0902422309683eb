"""A stay in real Chromium, with real Home Assistant and the Z-Wave JS driver's mock lock."""

import pytest

from tests.passes.household import LAMP, Household, RealHome
from tests.support.browser import browser
from tests.support.zwave import UserCodeLock

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


@pytest.fixture
def lock(lab):
    return UserCodeLock(lab, 2)


@pytest.fixture
async def house(lab, tmp_path):
    household = Household(tmp_path, RealHome(lab))
    household.configure(slots=(8, 9), retry_s=30)
    async with household.running():
        await household.slot_is(8, "empty")
        yield household


async def test_a_guest_stays_and_all_of_it_is_in_the_timeline(house, lab, lock, browser):
    from playwright.async_api import expect

    expect.set_options(timeout=30_000)
    lab.call("light.turn_off", entity_id="light.lamp")
    owner = await browser.sign_in(await house.site.link())
    await owner.get_by_role("link", name="Passes", exact=True).click()
    await owner.get_by_role("link", name="New pass").click()
    await owner.get_by_label("Guest's name").fill("Ana")
    await owner.get_by_label(LAMP).check()
    await owner.get_by_label("Code for").check()
    await browser.check_layout(owner, "real-new-pass")
    await owner.get_by_role("button", name="Create pass").click()
    code, link = [await owner.locator(part).inner_text() for part in ("#code", "#link")]
    await expect(owner.locator("svg.qr")).to_be_visible()
    await expect(owner.get_by_text("Code in the lock")).to_be_visible()
    assert lock.codes() == {8: code}
    await owner.reload()
    await expect(owner.locator("#code")).to_have_count(0)

    guest = await browser.open(link, phone=True)
    await expect(guest.get_by_role("heading", name="Welcome, Ana")).to_be_visible()
    await guest.get_by_role("button", name="On", exact=True).dblclick()
    await expect(guest.get_by_text("Now on")).to_be_visible()
    assert lab.state("light.lamp") == "on"
    lock.press_keypad(8)
    await house.told("was used")

    await owner.get_by_role("button", name="Revoke").click()
    await expect(owner.get_by_text("Code removed")).to_be_visible()
    assert lock.codes() == {}
    await expect(guest.get_by_text("This pass has ended.")).to_be_visible()
    await guest.reload()
    await expect(guest.get_by_text("This pass has ended.")).to_be_visible()
    await expect(guest.get_by_role("button")).to_have_count(0)

    await owner.get_by_role("link", name="See its timeline").click()
    for line in (
        "A pass was issued to Ana",
        "asked to set the code issued to Ana in slot 8",
        "The code issued to Ana was seen in slot 8",
        "The pass issued to Ana asked to switch lamp on",
        "The code issued to Ana was used",
        "The pass issued to Ana was revoked",
        "asked to clear the code issued to Ana from slot 8",
        "The code issued to Ana is gone",
    ):
        await expect(owner.get_by_text(line)).to_have_count(1)
    await expect(owner.get_by_text("The link issued to Ana was refused").first).to_be_visible()
    await browser.check_layout(owner, "real-timeline")


async def test_a_pass_revoked_before_the_lock_reports_its_code_leaves_none(house, lock):
    issued = await house.issue()
    await house.told("asked to set")
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed", clears_sent=1)
    assert lock.codes() == {}


async def test_a_clear_that_is_not_acknowledged_counts_only_once_the_lock_is_back(house, lock):
    """Muted, the mock still hears and answers. The driver then marks it dead."""
    issued = await house.issue_and_set()
    lock.behave("unacknowledging")
    await house.do(issued, "revocation")
    await house.code_is(issued, "unavailable", may_still_work=True, clears_sent=1)
    assert (await house.told("asked to clear"))[0]["stage"] == "unknown"
    assert await house.findings("code may still work")
    await lock.come_back()
    await house.code_is(issued, state="removed", clears_sent=1)
    assert lock.codes() == {}
