"""The fleet page shows and sends what its operator's token may, and no more."""

import re
import secrets
import sqlite3
from contextlib import closing

import httpx
import pytest

from onceward_plugins.cloudlink.wire import Invitation, JoinRequest
from onceward_plugins.cloudlink.wire.fleet import GatewayKey
from tests.cloud.rig import ACCEPTED, LAMP, POWER, founded, grant
from tests.support.browser import browser  # noqa: F401

pytestmark = pytest.mark.anyio

BRIGHTNESS = "light.brightness.set.v1"


async def signed_in(site, token):
    """A client with a session's cookie and its CSRF token, and no bearer token."""
    web = httpx.AsyncClient(base_url=site.url, trust_env=False)
    await site.stack.enter_async_context(web)
    assert (await web.post("/sign-in", data={"token": token})).status_code == 303
    web.headers["x-csrf-token"] = re.search(r'"csrf" content="(.*)"', (await web.get("/")).text)[1]
    return web


async def enrol_only(site, name):
    invitation = Invitation.parse((await site.cloud.invite(name)).invitation)
    key = GatewayKey.of(secrets.token_bytes(32), invitation.gateway_id)
    await site.cloud._enrol(JoinRequest(secret=invitation.secret, key=key))


async def names(web, address):
    return re.findall(r'href="/gateways/([\w.-]+)"', (await web.get(address)).text)


async def test_a_session_keeps_its_tokens_limits(any_site):
    site = any_site
    home = await site.enrol(grants=grant("cloud:ann") + grant("cloud:eye"))
    await enrol_only(site, "other")
    ann = await signed_in(site, await site.cloud.create_token("ann", gateways=["flat"]))
    eye = await signed_in(site, await site.cloud.create_token("eye", read_only=True))
    form = {"job_id": "b", "capability": POWER, "target": LAMP, "arguments": '{"value": false}'}
    async with site.online(home):
        assert await names(ann, "/") == ["flat"]
        assert "All 1<" in (await ann.get("/")).text
        assert await names(ann, "/?search=OTH") == []
        assert await names(eye, "/?search=OTH") == ["other"]
        assert (await ann.get("/gateways/other")).status_code == 404
        assert (await ann.post("/gateways/other/jobs", data=form)).status_code == 404
        assert (await ann.get("/v1/tokens")).status_code == 403
        assert "Send" not in (await eye.get("/gateways/flat")).text
        assert (await eye.post("/gateways/flat/jobs", data=form)).status_code == 403
        assert await site.outcome("a", api=eye) == (403, "ROLE_DENIED")
        assert await site.outcome("a", api=ann) == ACCEPTED
        for _ in range(2):
            assert (await ann.post("/gateways/flat/jobs", data=form)).status_code == 303
        del ann.headers["x-csrf-token"]
        assert await site.outcome("c", api=ann) == (403, "CSRF_REFUSED")
    assert home.devices.count() == 2


async def test_a_session_outlasts_its_worker_but_not_its_token_or_its_week(tmp_path):
    async def statuses():
        return [(await web.get("/v1/gateways")).status_code for web in (admin, ann, bob, old)]

    async with founded(tmp_path) as site:
        tokens = [await site.cloud.create_token(name) for name in ("ann", "bob", "old")]
        async with site.worker():
            admin, ann, bob, old = [await signed_in(site, each) for each in (site.token, *tokens)]
            assert (await ann.post("/sign-in", data={"token": "wrong"})).status_code == 401
        async with site.worker():
            assert await statuses() == [200] * 4
            await site.cloud.revoke_token("ann")
            await site.cloud.create_token("ann")
            cookies = dict(bob.cookies)
            await bob.post("/sign-out")
            bob.cookies.update(cookies)
            with closing(sqlite3.connect(site.config.with_name("cloud.db"))) as database, database:
                week = "created_at_ms = created_at_ms - 7 * 86400000"
                database.execute(f"UPDATE browser_sessions SET {week} WHERE position = 4")
            assert await statuses() == [200, 401, 401, 401]
        site.config.with_name("admin.token").write_text(secrets.token_hex())
        async with site.worker():
            assert (await admin.get("/")).headers["location"].startswith("/sign-in")


async def test_a_large_fleet_comes_a_page_at_a_time(site):
    everyone = [f"home-{number:02}" for number in range(60)]
    for name in everyone:
        await enrol_only(site, name)
    web = await signed_in(site, site.token)
    assert await names(web, "/") == everyone[:50]
    assert "after=home-49" in (await web.get("/")).text
    assert await names(web, "/?after=home-49") == everyone[50:]
    assert await names(web, "/?search=-5&state=offline") == everyone[50:]
    assert await names(web, "/?state=online") == await names(web, "/?search=%25") == []


@pytest.mark.interop
async def test_an_operator_finds_a_home_and_switches_its_lamp(site, browser):  # noqa: F811
    from playwright.async_api import expect

    grants = grant("cloud:ann") + grant(target="home/switch.plug")
    home = await site.enrol("flat", "--offer", BRIGHTNESS, grants=grants)
    await enrol_only(site, "cottage-" + "x" * 56)
    async with site.online(home):
        page = await browser.open(site.url, phone=True)
        await page.get_by_label("Token").fill(await site.cloud.create_token("ann"))
        await page.get_by_role("button", name="Sign in").click()
        await expect(page.locator("li", has_text="flat")).to_contain_text("Online since")
        await expect(page.locator("li", has_text="cottage")).to_contain_text("Never online")
        await browser.check_layout(page, "fleet")
        await page.get_by_role("link", name="flat").click()

        lamp, plug = (page.locator(".tile", has_text=name) for name in ("Lamp", "Plug"))
        await expect(lamp).to_contain_text("Now off")
        await lamp.get_by_role("button", name="On").dblclick()
        await expect(lamp).to_contain_text("Accepted.")
        await expect(lamp).to_contain_text("Now on")
        await plug.get_by_role("button", name="On").click()
        await expect(plug).to_contain_text("has not allowed this for cloud:ann")
        assert home.devices.count() == 1

        await page.get_by_text("Send any job").click()
        await page.locator("[name=target]").select_option(LAMP)
        await page.locator("[name=capability]").select_option(POWER)
        await page.locator("[name=arguments]").fill("off")
        await page.get_by_role("button", name="Send").click()
        await expect(page.get_by_role("alert")).to_contain_text("JSON object")
        await page.locator("[name=arguments]").fill('{"value": false}')
        await page.get_by_role("button", name="Send").click()
        await expect(page.locator("#jobs .badge")).to_have_text(["Accepted", "Refused", "Accepted"])
        assert home.devices.count() == 2
        await browser.check_layout(page, "gateway")
    await expect(page.locator("#presence")).to_contain_text("Offline since", timeout=15_000)
    await expect(page.locator("#targets")).to_contain_text("May be old")
    await expect(lamp.get_by_role("button", name="On")).to_be_disabled()
    await browser.check_layout(page, "gateway-offline")
