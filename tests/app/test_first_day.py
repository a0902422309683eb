"""A new owner's first day with the app: in Chromium, in Home Assistant's frame, over plain HTTP."""

import pytest
from playwright.async_api import expect

from tests.app.rig import CONTAINER, HOME_URL, INGRESS_TOKEN, MACHINE, PREFIX
from tests.support.browser import browser  # noqa: F401
from tests.support.waiting import until
from tests.support.zwave import UserCodeLock

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

LAMP, LOCK = "home/light.lamp", "home/lock.node_2"


async def open_sidebar(browser, user_id):  # noqa: F811
    cookie = {"name": "ingress_session", "value": user_id, "url": HOME_URL}
    url = f"{HOME_URL}/sidebar/{INGRESS_TOKEN}"
    page = await browser.open(url, phone=True, storage_state={"cookies": [cookie]})
    return page, page.frames[1]


async def go(frame, title):
    await frame.get_by_role("navigation", name="Console").get_by_role("link", name=title).click()
    await expect(frame.get_by_role("heading", level=1)).to_contain_text(title, ignore_case=True)


async def test_from_the_first_start_to_a_door_code_and_through_a_restore(app, lab, browser):  # noqa: F811
    expect.set_options(timeout=30_000)
    _, stranger = await open_sidebar(browser, app.users["plain"])
    await expect(stranger.get_by_text("for Home Assistant's administrators")).to_be_visible()
    await expect(stranger.get_by_role("link")).to_have_count(0)
    await browser.check_layout(stranger.page, "app-turned-away")
    forged = {"X-Ingress-Path": PREFIX, "X-Remote-User-Id": app.owner_id}
    neighbour = await browser.open(f"http://{CONTAINER}:8470/", extra_http_headers=forged)
    await expect(neighbour.get_by_role("heading", level=1)).to_contain_text("Sign in")

    page, owner = await open_sidebar(browser, app.owner_id)
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    assert not await owner.evaluate("isSecureContext")
    await expect(owner.locator("#attention")).to_contain_text(f"http://{MACHINE}:8471 cross")
    await expect(owner.locator("main")).not_to_contain_text("cert_file")
    await browser.check_layout(page, "app-first-start")
    await owner.get_by_role("link", name="Grant yourself a lamp").click()
    await owner.get_by_label(LAMP).check()
    # Past the shell's script, as Home Assistant's `Referrer-Policy` would make `Origin` null.
    await owner.locator("form[method=post]").evaluate("form => form.submit()")
    await expect(owner.get_by_role("heading", level=1)).to_have_text("Grants")
    await browser.check_layout(page, "app-grants")
    await go(owner, "Overview")
    await owner.get_by_role("link", name="Try a device").click()
    await owner.get_by_role("button", name="On", exact=True).click()
    await until(lambda: lab.state("light.lamp") == "on")

    await go(owner, "Overview")
    await expect(owner.get_by_text("First steps")).to_have_count(0)
    await owner.get_by_role("link", name="reserve some of your lock's slots").click()
    await owner.get_by_label(LOCK).fill("8-9")
    await browser.check_layout(page, "app-door-codes")
    await owner.get_by_role("button", name="Save").click()
    await expect(owner.get_by_text("Saved, and in force.")).to_be_visible()
    await owner.get_by_role("link", name="Locks and doors").click()
    await owner.get_by_role("button", name="Turn on").click()
    await expect(owner.get_by_text("The gateway has restarted")).to_be_visible()
    await expect(owner.locator("#settings-entry .badge")).to_have_text("On")
    await browser.check_layout(page, "app-settings")

    await go(owner, "Overview")
    await owner.get_by_role("link", name="Make a pass").click()
    await owner.get_by_label("Guest's name").fill("Ana")
    await owner.get_by_label(LAMP).check()
    await owner.get_by_label("Code for").first.check()
    await owner.get_by_role("button", name="Create pass").click()
    await expect(owner.get_by_text("Code in the lock")).to_be_visible()
    await browser.check_layout(page, "app-pass")
    lock, code = UserCodeLock(lab, 2), await owner.locator("#code").inner_text()
    assert list(lock.codes().values()) == [code]
    link = await owner.locator("#link").inner_text()
    assert link.startswith(f"http://{MACHINE}:8471/guest#")
    guest = await browser.open(link, phone=True)
    await guest.get_by_role("button", name="Off", exact=True).click()
    await until(lambda: lab.state("light.lamp") == "off")

    backup = app.back_up()
    # Copied while it was written, the database itself could be anything.
    (backup / "data/gateway/onceward.db").write_bytes(b"torn")
    await owner.get_by_role("button", name="Revoke").click()
    await until(lambda: not lock.codes())
    app.restore(backup)
    app.wait_for_home()
    await guest.reload()
    await expect(guest.get_by_text("Your pass is paused")).to_be_visible()
    await go(owner, "Overview")
    await expect(owner.get_by_text("The whole gateway was restored")).to_be_visible()
    await expect(owner.get_by_text("Your first guest")).to_have_count(0)
    await browser.check_layout(page, "app-restored")
    await go(owner, "Timeline")
    await expect(owner.get_by_text("owner opened the console").first).to_be_visible()
    await expect(owner.get_by_text("owner asked to switch lamp on")).to_be_visible()
    await browser.check_layout(page, "app-timeline")
    assert (lock.codes(), lab.state("light.lamp")) == ({}, "off")
    assert [url for url in asked if not url.startswith(f"{HOME_URL}{PREFIX}/")] == []
