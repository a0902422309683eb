"""One action for a tap, nothing stale, and no false comfort, in a real browser."""

import anyio
import pytest
from playwright.async_api import expect

from tests.homeassistant.homes import real_home
from tests.http.everything import everything
from tests.http.samples import grant
from tests.support.browser import launched
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving_config

pytestmark = [pytest.mark.anyio, pytest.mark.interop]
expect.set_options(timeout=30_000)

POWER, LAMP = "device.power.set.v1", "home/light.lamp"


@pytest.fixture(scope="module")
async def browser():
    async with launched() as browser:
        yield browser


@pytest.fixture(scope="module")
async def site(tmp_path_factory):
    async with everything(tmp_path_factory.mktemp("site")) as site:
        yield site


@pytest.fixture
async def page(site, browser):
    page = await browser.sign_in(await site.link(), phone=True)
    yield page
    for context in page.context.browser.contexts:
        await context.close()


def button(within, name):
    return within.get_by_role("button", name=name)


async def add_grant(site, who, **more):
    body = {"who": who, "capability": POWER, "targets": [LAMP], **more}
    (await site.admin.post("/v1/grants", json=body)).raise_for_status()


async def grants_of(site, who):
    sets = await site.host.read(site.host.grants.all)
    return sum(each.grants[0].who == who for each in sets)


async def fill_grant(site, page, who):
    await page.goto(f"{site.url}/grants/new?who={who}&capability={POWER}")
    await page.get_by_label(LAMP).check()


async def test_a_second_tap_stores_nothing_and_a_second_form_does(site, page):
    for made, gap_ms in ((1, 120), (2, 250)):
        await fill_grant(site, page, "api:twice")
        # A 204 leaves the form on the screen, as a phone's slow connection does.
        await page.route(
            "**/grants",
            lambda route: (
                route.fallback() if route.request.method == "POST" else route.fulfill(status=204)
            ),
        )
        for _ in range(2):
            async with page.expect_response(lambda each: each.request.method == "POST"):
                await button(page, "Create grant").evaluate("button => button.click()")
            await anyio.sleep(gap_ms / 1000)
            await expect(page.locator("[aria-busy=true]")).to_have_count(0)
        await page.unroute("**/grants")
        assert await grants_of(site, "api:twice") == made


async def test_a_form_sent_again_after_a_lost_answer_gets_that_answer(site, page):
    async def lose(route):
        await route.fetch()
        await route.abort()

    await page.goto(f"{site.url}/credentials")
    await page.get_by_label("Name").fill("second-owner")
    await page.get_by_label("Changes everything").check()
    await page.route(
        lambda url: url.endswith("/credentials"),
        lambda route: lose(route) if route.request.method == "POST" else route.fallback(),
    )
    await button(page, "Create credential").tap()
    await expect(page.get_by_role("alert")).to_contain_text("will not do it twice")
    await page.unroute_all()
    await button(page, "Create credential").press("Enter")
    await expect(page.get_by_text("the keys to the home")).to_be_visible()
    await expect(page.get_by_text("only what is granted")).to_have_count(0)
    assert [each.caller for each in site.web.credentials.all()].count("api:second-owner") == 1


async def test_a_scripts_repeated_call_acts_once(site, page):
    statuses = await page.evaluate(
        """async () => {
          const { api } = await import("/static/http/api.js");
          const add = () => api("POST", "/identity/register/guest", { device_id: "hall" });
          return [...(await Promise.all([add(), add()])), await add()].map((each) => each.ok);
        }"""
    )
    assert statuses == [True] * 3
    assert len((await site.admin.get("/identity/presence")).json()["people"]) == 1


async def test_the_clouds_switch_comes_first_and_its_notice_does_not_outlive_it(site, page):
    await add_grant(site, "nobody:here")
    await site.admin.post("/cloud/pause", data={"paused": "true"})
    await page.reload()
    switch = page.get_by_role("switch")
    warnings = await page.locator("#attention").bounding_box()
    assert (await switch.bounding_box())["y"] < min(warnings["y"], 844)
    await switch.tap()
    await expect(page.get_by_text("Cloud control is on again")).to_be_visible()
    await site.admin.post("/cloud/pause", data={"paused": "true"})
    await expect(switch).not_to_be_checked()
    await expect(page.get_by_text("Cloud control is on again")).to_have_count(0)


async def test_grants_and_dry_runs_name_what_would_stop_the_real_call(site, page, browser):
    await site.token("viewer", "looker")
    await site.token("caller", "gone")
    await site.host.ask("tokens.revoke", object, name="gone")
    await site.admin.post("/cloud/pause", data={"paused": "true"})
    for who, reason in {
        "api:looker": "a viewer cannot send a job",
        "api:gone": "is revoked",
        "api:misspelt": "has no credential",
        "cloud:guest": "Cloud control is paused",
    }.items():
        await add_grant(site, who, arguments={"value": False})
        await page.goto(f"{site.url}/grants?q={who}")
        await expect(page.locator(".grant .badge")).to_have_text("Held up")
        await expect(page.locator(".grant")).to_contain_text(reason)
        await page.get_by_role("link", name="Try").tap()
        await button(page, "Try it").tap()
        await expect(page.get_by_role("status").locator("p").first).to_contain_text(reason)
        await expect(page.get_by_role("status")).to_contain_text("light.turn_off")
        await expect(page.get_by_role("status")).not_to_contain_text("would be allowed")
    await browser.check_layout(page, "warned")


async def test_a_read_only_links_session_is_listed_and_ended_alone(site, page, browser):
    await page.goto(f"{site.url}/credentials")
    await button(page, "Make a read-only link").tap()
    viewer = await browser.sign_in(await page.locator("#link").inner_text())
    await expect(viewer.get_by_text("Read-only", exact=True)).to_be_visible()
    await page.get_by_role("link", name="Done").tap()
    await button(page, "End the session of api:viewer").tap()
    await expect(page.get_by_role("status")).to_have_text("That browser is signed out.")
    await expect(viewer.get_by_label("Token")).to_be_visible()


async def test_an_ended_session_is_given_a_link_and_no_talk_of_headers(site, page):
    await fill_grant(site, page, "api:late")
    await page.context.clear_cookies()
    detail = await page.evaluate(
        """async () => {
          const { api } = await import("/static/http/api.js");
          return (await api("GET", "/v1/me/targets")).body.detail;
        }"""
    )
    assert detail == "Sign in again."
    await expect(page.get_by_role("link", name="Sign in again")).to_be_visible()
    await button(page, "Create grant").tap()
    await page.locator("form").get_by_role("link", name="Sign in again").tap()
    await page.get_by_label("Token").fill(ADMIN_TOKEN)
    await page.wait_for_load_state()
    await button(page, "Sign in").press("Enter")
    await expect(page.get_by_role("heading", name="New grant")).to_be_visible()


async def test_a_kiosk_lands_on_a_page_that_it_may_open(site, page, browser):
    panel = await browser.sign_in(f"{site.url}/#token={await site.token('kiosk', 'wall')}")
    await expect(panel.get_by_role("heading", name="Devices")).to_be_visible()


async def test_changing_what_keeps_the_rest_and_a_skipped_hour_asks_for_no_offset(site, page):
    await page.goto(f"{site.url}/grants/new?capability={POWER}")
    await page.get_by_text("Choose from a list").tap()
    await button(page, "cloud:user-homeowner").tap()
    await page.get_by_label(LAMP).check()
    typed = {"Note": "For the sitter", "Total uses": "2", "End": "2099-03-01T10:00"}
    for label, value in typed.items():
        await page.get_by_label(label, exact=True).fill(value)
    await page.get_by_label("Ask me first").check()
    for capability in ("target.watch.v1", POWER):
        await page.get_by_label("What").select_option(capability)
        await expect(page.locator("input[name=capability]")).to_have_value(capability)
    for label, value in typed.items():
        await expect(page.get_by_label(label, exact=True)).to_have_value(value)
    for label in (LAMP, "Ask me first"):
        await expect(page.get_by_label(label)).to_be_checked()
    await expect(page.locator("input[list=callers]")).to_have_value("cloud:user-homeowner")

    config = site.host.data_dir.parent / "gateway.toml"
    config.write_text(f'time_zone = "Europe/Berlin"\n{config.read_text()}')
    await site.host.ask("reload", type(None))
    await page.get_by_label("End", exact=True).fill("2030-03-31T02:30")
    await button(page, "Create grant").tap()
    await expect(page.get_by_role("alert")).to_contain_text("such as 01:30 or 03:30.")


async def test_a_long_name_makes_no_page_wider_than_a_phone(site, page, browser):
    name = "W" * 60
    caller = await site.client("caller", name)
    await site.host.ask("tokens.issue", dict, name="noted", note=name)
    site.home.add("switch.long", "off", {"friendly_name": name})
    await until(lambda: site.host.find_target("home/switch.long"))
    for who in ("api:admin", f"api:{name}"):
        await add_grant(site, who, targets=["home/switch.long"], note=name, ask=True)
    job = {"capability": POWER, "target": "home/switch.long", "arguments": {"value": True}}
    consent = (await caller.post("/v1/jobs", json=job | {"job_id": name})).json()["consent"]
    stay = {"name": name, "ends_at": "2027-06-01 12:00", "targets": [LAMP]}
    await site.admin.post("/v1/passes", json=stay)
    menu = await page.locator("header nav a").evaluate_all("all => all.map((a) => a.pathname)")
    assert len(menu) >= 10
    for path in (*menu, "/grants/new", "/grants/try", "/passes/new", f"/consents/{consent}"):
        await page.goto(site.url + path, wait_until="networkidle")
        await browser.check_layout(page, "long" + path.replace("/", "-")[:20])


async def test_grants_follow_a_rename_and_the_overview_an_outage(lab, browser, tmp_path):
    for name, secret in (("ha.token", lab.token), ("admin.token", ADMIN_TOKEN)):
        (tmp_path / name).touch(0o600)
        (tmp_path / name).write_text(secret)
    config = tmp_path / "gateway.toml"
    config.write_text(
        f'[adapters.home]\ntype = "homeassistant"\nurl = "{lab.url}"\ntoken_file = "ha.token"\n'
        '[plugins.http]\nlisten = "127.0.0.1:0"\nadmin_token_file = "admin.token"\n'
        + grant("api:admin")
    )
    async with serving_config(config) as site:
        await until(lambda: site.host.find_target(LAMP))
        page = await browser.sign_in(await site.link(), phone=True)
        await page.goto(f"{site.url}/grants")
        async with real_home(lab, late=["light.lamp"]) as home:
            await home.rename("light.lamp", "light.reading")
            try:
                held = f"home/light.reading (granted as {LAMP})"
                await expect(page.locator(".grant")).to_contain_text(held)
                await expect(page.locator(".grant .badge")).to_have_text("In force")
                await page.get_by_role("link", name="Try").tap()
                await button(page, "Try it").tap()
                await expect(page.get_by_role("status")).to_contain_text("It would be allowed")
            finally:
                await home.rename("light.reading", "light.lamp")
        await page.goto(site.url)
        await expect(page.get_by_role("heading", name="The gateway can act")).to_be_visible()
        trial = await page.context.new_page()
        await until(lambda: site.host.find_target(LAMP))
        await trial.goto(f"{site.url}/grants/try?who=api:admin&capability={POWER}&target={LAMP}")
        async with lab.home_assistant_stopped():
            await expect(page.get_by_role("heading", name="The gateway cannot act")).to_be_visible()
            await button(trial, "Try it").tap()
            await expect(trial.get_by_role("status")).to_contain_text("It would be refused")
        await expect(page.get_by_role("heading", name="The gateway can act")).to_be_visible()
