"""Asking and answering in a real browser. Jobs are counted at the provider."""

import anyio
import pytest
from playwright.async_api import expect

from tests.console.heated import file_grant, heated
from tests.console.test_devices import LAMP, POWER, devices
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

WAITING = "Waiting for your host"
# Longer than a page takes to act on a yes.
QUIET_S = 1.5


@pytest.fixture
async def site(tmp_path):
    grants = (file_grant(who, POWER, LAMP, "ask = true") for who in ("api:wall", "api:admin"))
    async with heated(tmp_path, "".join(grants)) as site:
        yield site


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def ask(site, page, waiting=WAITING):
    await button(page, "On").click()
    await expect(page.get_by_text(waiting)).to_be_visible()
    return (await site.host.consents.all())[0].id


async def hide(page, hidden):
    """A headless browser hides no page by itself."""
    await page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


async def test_a_page_waits_and_sends_once_on_a_yes_and_never_on_a_no(site, browser):
    owner = await browser.sign_in(await site.link(), phone=True)
    wall, jobs = await devices(browser, site, phone=True)
    await ask(site, wall)
    await button(wall, "On").click()
    await browser.check_layout(wall, "consent-waiting")
    await expect(owner.get_by_text("api:wall asks to switch light.lamp on.")).to_be_visible()
    await browser.check_layout(owner, "consent-overview")
    await button(owner, "Allow once").click()
    await expect(wall.get_by_text("Accepted.")).to_be_visible()
    await expect(owner.get_by_text("You allowed api:wall")).to_be_visible()

    await button(wall, "Off").click()
    await button(owner, "Deny").click()
    await expect(wall.get_by_text("Your host said no.")).to_be_visible()
    assert (site.home.calls, len(jobs)) == ([("light.lamp", {"on": True})], 3)


@pytest.mark.parametrize("leaving", ["cancels", "closes", "hides"])
async def test_a_yes_sends_nothing_once_the_asker_has_left(site, browser, leaving):
    wall, _ = await devices(browser, site)
    await wall.clock.install()
    asked = await ask(site, wall)
    if leaving == "cancels":
        await button(wall, "Cancel").click()
    elif leaving == "closes":
        await wall.goto("about:blank")
    else:
        await hide(wall, True)
        await wall.clock.fast_forward(31_000)
    await site.host.consents.decide(asked, allow=True, by="api:admin")
    if leaving == "closes":
        await wall.go_back()
    await hide(wall, False)
    await anyio.sleep(QUIET_S)
    await expect(wall.get_by_text(WAITING)).to_be_hidden()
    assert site.home.calls == []


async def test_a_yes_during_a_glance_elsewhere_is_used_on_the_return(site, browser):
    wall, _ = await devices(browser, site)
    asked = await ask(site, wall)
    await hide(wall, True)
    await site.host.consents.decide(asked, allow=True, by="api:admin")
    await anyio.sleep(QUIET_S)
    assert site.home.calls == []
    await hide(wall, False)
    assert len(await until(lambda: site.home.calls)) == 1


async def test_an_admins_own_job_takes_a_second_step(site, browser):
    page = await browser.sign_in(f"{site.url}/devices#token={ADMIN_TOKEN}", phone=True)
    await ask(site, page, "until you confirm")
    await browser.check_layout(page, "consent-own")
    assert site.home.calls == []
    await button(page, "Yes, switch light.lamp on").click()
    await expect(page.get_by_text("Accepted.")).to_be_visible()
    await button(page, "Off").click()
    await button(page, "Cancel").click()
    await expect(page.get_by_text("Cancelled.")).to_be_visible()
    assert (await site.host.consents.wait((await site.host.consents.all())[0].id)).state == "denied"
    assert len(site.home.calls) == 1


async def test_a_notices_link_works_from_another_site_signed_in_or_not(site, browser):
    job = {"job_id": "1", "capability": POWER, "target": LAMP, "arguments": {"value": True}}
    asked = (await site.admin.post("/v1/jobs", json=job)).json()["consent"]
    link = f"{site.url}/consents/{asked}"
    page = await browser.open(link, phone=True)
    await page.get_by_label("Token").fill(ADMIN_TOKEN)
    await button(page, "Sign in").click()
    await expect(button(page, "Allow once")).to_be_visible()

    await page.goto(site.url.replace("127.0.0.1", "localhost") + "/sign-in")
    async with page.expect_response(link) as first:
        await page.evaluate("link => location.assign(link)", link)
    assert (await first.value).status == 303, "the browser held the cookie back"
    await expect(button(page, "Allow once")).to_be_visible()
    await browser.check_layout(page, "consent-request")
    assert (await site.host.consents.get(asked)).state == "pending"
    await button(page, "Allow once").click()
    await expect(page.get_by_text("Nothing has been sent yet")).to_be_visible()
    await site.admin.post("/v1/jobs", json=job | {"job_id": "2"})
    await expect(page.get_by_text("they have used the yes")).to_be_visible()
