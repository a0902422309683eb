"""On a poor connection a page is in sight, and is tapped, before its scripts have come."""

import anyio
import pytest
from playwright.async_api import expect

from tests.console.test_truthful_pages import add_grant, browser, button, page, site

__all__ = ["browser", "page", "site"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


async def open_early(page, url):
    """Show the page without its modules. They come once the event that is returned is set."""
    released = anyio.Event()

    async def hold(route):
        await released.wait()
        await route.continue_()

    await page.route("**/complaints.js", hold)
    await page.goto(url, wait_until="commit")
    return released


def questions_of(page):
    questions = []
    page.on("dialog", lambda dialog: questions.append(dialog.message))
    return questions


def posts_of(page):
    posts = []
    page.on("request", lambda request: request.method == "POST" and posts.append(request))
    return posts


async def test_an_early_tap_still_asks_before_it_revokes(site, page):
    await add_grant(site, "api:early")
    questions = questions_of(page)
    released = await open_early(page, f"{site.url}/grants?q=api:early")
    await button(page, "Revoke").click()
    released.set()
    await expect(page.get_by_role("status")).to_contain_text("revoked")
    assert questions == ["Revoke this grant for good?"]


async def test_a_page_whose_modules_never_come_asks_too_and_takes_a_no(site, page):
    await add_grant(site, "api:bare")
    await page.route("**/complaints.js", lambda route: route.abort())
    await page.goto(f"{site.url}/grants?q=api:bare")
    questions, posts = questions_of(page), posts_of(page)
    await page.evaluate("() => { window.ask = confirm; window.confirm = () => false }")
    await button(page, "Revoke").click()
    await page.evaluate("() => { window.confirm = ask }")
    await button(page, "Revoke").click()
    await expect(page.get_by_role("status")).to_contain_text("revoked")
    assert (questions, len(posts)) == (["Revoke this grant for good?"], 1)


async def test_an_early_enter_loses_nothing_that_was_typed(site, page):
    released = await open_early(page, f"{site.url}/identity/register.html?device_id=hall")
    await page.get_by_label("I don't have a phone").check()
    await page.get_by_label("Your name").fill("Ana")
    await page.keyboard.press("Enter")
    await expect(button(page, "Register me")).to_have_attribute("data-waiting", "")
    released.set()
    await expect(page.locator("#outcome.ok")).to_contain_text("Ana")
    assert page.url.endswith("?device_id=hall")


async def test_no_tap_waits_that_was_for_another_page_or_an_earlier_text(site, page):
    released, posts = await open_early(page, f"{site.url}/credentials"), posts_of(page)
    create = button(page, "Create credential")
    await page.get_by_label("Name").fill("tab")
    await create.click()
    await page.get_by_label("Name").fill("tablet")
    await create.hover()
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    released.set()
    await page.wait_for_load_state()
    await page.get_by_label("Name").fill("tablet-hall")
    await create.click()
    await expect(page.locator("#token")).to_contain_text("ow_")
    assert [each.post_data_json["name"] for each in posts] == ["tablet-hall"]
