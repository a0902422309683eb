"""The console as an owner uses it, in a real browser."""

import pytest
from playwright.async_api import expect

from onceward_plugins.http import Page, Reply
from tests.http.everything import everything
from tests.http.samples import JOB, serving_routes
from tests.support.browser import open_early
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = [pytest.mark.anyio, pytest.mark.interop]
expect.set_options(timeout=30_000)


async def test_a_link_signs_in_once_and_leaves_no_secret_behind(tmp_path, browser):
    async with serving(tmp_path) as site:
        link = await site.link()
        page = await browser.sign_in(link)
        await expect(page.get_by_role("heading", name="The gateway can act")).to_be_visible()
        assert (page.url, await page.evaluate("document.cookie")) == (f"{site.url}/", "")

        second = await browser.open(link)
        await expect(second.get_by_role("alert")).to_contain_text("is used or revoked")
        await browser.check_layout(second, "sign-in")

        await page.get_by_role("button", name="Sign out").click()
        await page.wait_for_url("**/sign-in")
        await page.goto(f"{site.url}/grants")
        await expect(page.get_by_label("Token")).to_be_focused()


async def test_a_token_in_a_fragment_lands_on_its_page_until_it_is_revoked(tmp_path, browser):
    async with serving(tmp_path) as site:
        page = await browser.sign_in(f"{site.url}/jobs#token={await site.token('viewer', 'hall')}")
        await expect(page.get_by_role("heading", name="Jobs")).to_be_visible()
        await site.host.ask("tokens.revoke", object, name="hall")
        await expect(page.get_by_label("Token")).to_be_visible()


async def test_a_capability_chosen_before_the_page_has_loaded_gets_its_form(tmp_path, browser):
    async with everything(tmp_path) as site:
        page = await browser.sign_in(await site.link(), phone=True)
        chosen = await open_early(page, "**/forms.js*", f"{site.url}/grants/new")
        await page.get_by_label("What").select_option("mqtt.publish.v1")
        await expect(page.get_by_label("Allowed topic")).to_have_count(0)
        chosen.set()
        await expect(page.get_by_label("Allowed topic")).to_be_visible()
        await expect(page.get_by_label("What")).to_have_value("mqtt.publish.v1")


async def test_a_credential_and_its_grant_are_made_tried_and_revoked_on_a_phone(tmp_path, browser):
    async with everything(tmp_path) as site:
        page = await browser.sign_in(await site.link(), phone=True, permissions=["clipboard-read"])
        await page.get_by_role("link", name="Credentials").tap()
        await page.get_by_label("Name").fill("hall tablet")
        await page.get_by_label("Note").fill("By the front door")
        await page.get_by_role("button", name="Create credential").tap()
        await expect(page.get_by_role("alert")).to_contain_text("letters, digits")
        await expect(page.get_by_label("Note")).to_have_value("By the front door")
        await page.get_by_label("Name").fill("tablet")
        await page.get_by_role("button", name="Create credential").tap()
        await page.get_by_role("button", name="Copy the token").tap()
        tablet = site.connect(await page.evaluate("navigator.clipboard.readText()"))
        await browser.check_layout(page, "issued")

        await page.get_by_role("link", name="Grant it something").tap()
        await page.get_by_label("What").select_option("mqtt.publish.v1")
        await expect(page.get_by_label("Allowed topic")).to_be_visible()
        await page.get_by_label("What").select_option("device.power.set.v1")
        await page.get_by_label("home/light.lamp").check()
        await page.get_by_label("Total uses").fill("3")
        await browser.check_layout(page, "new-grant")
        await page.get_by_role("button", name="Create grant").tap()
        await expect(page.get_by_role("status")).to_contain_text("api:tablet is stored")
        await browser.check_layout(page, "grants")

        await page.locator(".grant", has_text="api:tablet").get_by_role("link", name="Try").tap()
        await page.get_by_role("button", name="Try it").tap()
        await expect(page.get_by_role("status")).to_contain_text("would send light.turn_on")
        await browser.check_layout(page, "dry-run")
        assert site.home.count() == 0
        await tablet.post("/v1/jobs", json=JOB)
        assert site.home.state("light.lamp") == "on"

        await page.get_by_role("link", name="Grants").tap()
        await page.get_by_role("button", name="Revoke").tap()
        await expect(page.get_by_role("status")).to_contain_text("revoked")
        await tablet.post("/v1/jobs", json=JOB | {"job_id": "job-2"})
        assert site.home.count() == 1

        await page.get_by_role("link", name="Credentials").tap()
        await expect(page.get_by_role("heading", name="New credential")).to_be_visible()
        await browser.check_layout(page, "credentials")
        await page.get_by_role("button", name="Revoke api:tablet").tap()
        await expect(page.get_by_text("Revoked (1)")).to_be_visible()
        assert (await tablet.post("/v1/jobs", json=JOB)).status_code == 401


async def test_the_switch_pauses_the_cloud_and_jobs_appear_by_themselves(tmp_path, browser):
    async with everything(tmp_path) as site:
        cloud = site.cloud
        await cloud.ready("home/light.lamp")
        page = await browser.sign_in(await site.link())
        switch = page.get_by_role("switch", name="Cloud control")
        await switch.click()
        await expect(switch).not_to_be_checked()
        paused = await cloud.run(cloud.power("home/light.lamp", True))
        assert (paused.failure_code, site.home.count()) == ("CONTROL_PAUSED", 0)
        await switch.click()
        await expect(switch).to_be_checked()

        await page.get_by_role("link", name="Jobs", exact=True).click()
        await cloud.run(cloud.power("home/light.lamp", True))
        accepted = page.locator(".job", has_text="provider-accepted")
        await accepted.locator("summary").click()
        await site.admin.post("/v1/jobs", json=JOB | {"target": "home/switch.plug"})
        site.home.fault = "cut"
        await site.admin.post("/v1/jobs", json=JOB | {"job_id": "job-2"})
        await expect(page.locator(".job")).to_have_count(4)
        await expect(page.get_by_text("No grant gives api:admin")).to_be_visible()
        await expect(accepted.locator("summary")).to_be_focused()
        await expect(accepted.get_by_role("listitem")).to_have_count(5)
        await expect(accepted.locator(".observed")).to_contain_text("on, as reported")
        await browser.check_layout(page, "jobs")

        await page.get_by_role("link", name="Overview").click()
        await expect(page.locator("#attention")).to_contain_text("Outcome unknown")
        await browser.check_layout(page, "overview")
    await page.wait_for_selector("body.stale")


async def test_the_keyboard_alone_signs_in_and_makes_a_grant(tmp_path, browser):
    async def tab_to(locator):
        await expect(locator).to_be_attached()
        await page.wait_for_load_state()  # A key, unlike a tap, does not wait for it.
        for _ in range(40):
            await page.keyboard.press("Tab")
            if await locator.evaluate("element => element === document.activeElement"):
                return
        pytest.fail(f"Tab never reaches {locator}")

    async with serving(tmp_path) as site:
        page = await browser.open(f"{site.url}/grants/new")
        await expect(page.get_by_label("Token")).to_be_focused()
        await page.keyboard.type(f"{ADMIN_TOKEN}\n")
        await tab_to(page.get_by_role("link", name="Skip to the page"))
        await page.keyboard.press("Enter")
        await tab_to(page.get_by_role("combobox", name="Who"))
        await page.keyboard.type("api:admin")
        await tab_to(page.get_by_label("home/light.lamp"))
        await page.keyboard.press("Space")
        await tab_to(page.get_by_role("button", name="Create grant"))
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("status")).to_contain_text("is stored")
        assert (await site.admin.post("/v1/dry-runs", json=JOB)).json()["allowed"]


async def test_forms_work_without_scripts(tmp_path, browser):
    async with serving(tmp_path) as site:
        page = await browser.open(f"{site.url}/credentials", java_script_enabled=False)
        await page.get_by_label("Token").fill(ADMIN_TOKEN)
        await page.get_by_role("button", name="Sign in").click()
        await page.get_by_label("Name").fill("tablet")
        await page.get_by_role("button", name="Create credential").click()
        await expect(page.locator("#token")).to_contain_text("ow_")


async def test_a_viewer_opens_every_page_and_is_offered_no_change(tmp_path, browser):
    async with everything(tmp_path) as site:
        await site.token("caller")
        page = await browser.sign_in(await site.link("viewer"), dark=True)
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        links = await page.get_by_role("navigation", name="Console").get_by_role("link").all()
        assert len(links) >= 7
        for path in [await link.get_attribute("href") for link in links]:
            assert (await page.goto(site.url + path)).status == 200
            assert await page.locator("main form[method=post] button").count() == 0, path
            await browser.check_layout(page, f"viewer{path.replace('/', '-')}")
        assert (await page.goto(f"{site.url}/grants/new")).status == 403
        await browser.check_layout(page, "not-allowed")
        assert all(url.startswith(site.url) for url in asked)


async def test_a_plugins_page_calls_the_api_and_posts_for_a_download(tmp_path, browser):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/a.html").write_text(
        '{% extends "http/bare.html" %}{% block content %}'
        '<form method="post">{{ csrf }}<button>Export</button></form>{% endblock %}'
    )

    async def show() -> Page:
        return Page("extra/a.html")

    async def export() -> Reply[bytes]:
        return Reply(b"a,b", media_type="text/csv", filename="a b.csv")

    def add(web):
        web.add_assets("extra", tmp_path)
        web.add_page("GET", "/panel", show, roles=("kiosk",))
        web.add_page("POST", "/panel", export, roles=("kiosk",))

    async with serving_routes(tmp_path, add) as site:
        page = await browser.sign_in(f"{site.url}/panel#token={await site.token('kiosk')}")
        async with page.expect_download() as waiting:
            await page.get_by_role("button", name="Export").click()
        download = await waiting.value
        assert (download.suggested_filename, (await download.path()).read_text()) == (
            "a b.csv",
            "a,b",
        )
        call = 'async job => (await import("/static/http/api.js")).api("POST", "/v1/jobs", job)'
        assert (await page.evaluate(call, JOB))["body"]["caller"] == "api:a-kiosk"
