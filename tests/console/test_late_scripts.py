"""On a poor connection a page is in sight, and is used, before its scripts have come."""

import pytest
from playwright.async_api import expect

from tests.console.test_truthful_pages import add_grant, browser, button, page, site
from tests.support.browser import open_early

__all__ = ["browser", "page", "site"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

# Every page's modules import this one.
MODULE = "**/complaints.js"


async def revokes_only_after_asking(page, recover):
    """A finger and the keyboard try the button in vain, and after `recover` it asks."""
    seen = []
    page.on("dialog", lambda dialog: seen.append(dialog.message))
    page.on("request", lambda request: request.method == "POST" and seen.append("sent"))
    revoke = button(page, "Revoke")
    await expect(revoke).to_have_css("opacity", "0.55")
    await revoke.click(force=True)
    await revoke.press("Enter")
    await recover()
    await revoke.tap()
    await expect(page.get_by_role("status")).to_contain_text("revoked")
    assert seen == ["Revoke this grant for good?", "sent"]


async def test_a_button_waits_for_the_script_that_asks_first(site, page):
    async def arrive():
        released.set()

    await add_grant(site, "api:early")
    released = await open_early(page, MODULE, f"{site.url}/grants?q=api:early")
    await revokes_only_after_asking(page, arrive)


@pytest.mark.parametrize("how", ["lost", "stopped"])
async def test_a_page_whose_script_never_comes_says_so(site, page, browser, how):
    async def reload():
        await page.get_by_role("link", name="Reload it").tap()
        await expect(page.get_by_role("alert")).to_have_count(0)
        assert page.url == url

    await add_grant(site, f"api:{how}")
    url = f"{site.url}/grants?q=api:{how}#kept"
    if how == "lost":
        await page.route(MODULE, lambda route: route.abort(), times=1)
        await page.goto(url)
        await browser.check_layout(page, "script-lost")
    else:
        released = await open_early(page, MODULE, url)
        await expect(button(page, "Revoke")).to_be_visible()
        await page.evaluate("stop()")
        released.set()
    await expect(page.get_by_role("alert")).to_contain_text("its buttons are off")
    await revokes_only_after_asking(page, reload)


async def test_an_early_enter_puts_no_name_in_the_address_and_loses_nothing(site, page):
    released = await open_early(page, MODULE, f"{site.url}/identity/register.html?device_id=hall")
    await page.get_by_label("I don't have a phone").check()
    await page.get_by_label("Your name").fill("Ana")
    await page.keyboard.press("Enter")
    released.set()
    await button(page, "Register me").tap()
    await expect(page.locator("#outcome.ok")).to_contain_text("Ana")
    assert page.url.endswith("?device_id=hall")


async def test_a_script_that_a_proxy_adds_turns_no_button_off(site, page, browser):
    async def add_script(route):
        response = await route.fetch()
        added = '<script type="module" src="http://127.0.0.1:1/count.js"></script></body>'
        await route.fulfill(
            response=response, body=(await response.text()).replace("</body>", added)
        )

    await page.route("**/credentials", add_script, times=1)
    await page.goto(f"{site.url}/credentials")
    await page.get_by_label("Name").fill("tablet")
    await button(page, "Create credential").tap()
    await expect(page.locator("#token")).to_contain_text("ow_")
    assert "count.js" in browser.faults.pop()
