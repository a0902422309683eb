"""Pages under a trusted proxy's `X-Forwarded-Prefix`."""

import re

import pytest

from tests.http import rooted
from tests.http.everything import everything, populate
from tests.http.proxy import prefixed
from tests.support.browser import browser  # noqa: F401
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio

TRUSTING = 'trusted_proxies = ["127.0.0.1"]'
ADDRESSES = """() => [...document.querySelectorAll("*")].flatMap((each) =>
    ["href", "src", "action", "formaction"].filter((name) => each.hasAttribute(name))
        .map((name) => new URL(each.getAttribute(name), location.href).href))"""


def under(prefix):
    return {"X-Forwarded-Prefix": prefix}


async def test_redirects_the_cookie_and_printed_links_keep_to_the_prefix(tmp_path):
    async with serving(tmp_path, http=TRUSTING) as site:
        site.anonymous.headers.update(under("/jobs/"))
        turned_away = await site.anonymous.get("/jobs?stage=unknown")
        assert turned_away.headers["location"] == "/jobs/sign-in?next=%2Fjobs%3Fstage%3Dunknown"
        assert "frame-ancestors 'none'" in turned_away.headers["content-security-policy"]

        fields = {"token": ADMIN_TOKEN, "next": "/jobs?stage=unknown"}
        entered = await site.anonymous.post("/sign-in", data=fields)
        assert entered.headers["location"] == "/jobs/jobs?stage=unknown"
        assert "Path=/jobs;" in entered.headers["set-cookie"]

        fields = {"name": "ana", "role": "viewer"}
        issued = await site.admin.post("/credentials", data=fields, headers=under("/jobs"))
        assert f"{site.url}/jobs/sign-in" in issued.text


@pytest.mark.parametrize("http", ["", 'trusted_proxies = ["127.0.0.2"]'])
async def test_only_a_trusted_proxy_sets_a_prefix(tmp_path, http):
    async with serving(tmp_path, http=http) as site:
        headers = under("/elsewhere") | {"X-Forwarded-For": "127.0.0.2", "X-Ingress-Path": "/x"}
        answer = await site.anonymous.get("/", headers=headers)
        assert answer.headers["location"] == "/sign-in?next=%2F"


async def test_a_prefix_that_is_not_a_plain_path_is_refused_and_never_shown(tmp_path):
    unsound = [
        "//evil",
        "/\\evil",
        "https://evil",
        '/"><evil',
        "/evil;Domain=x",
        "/evil/..",
        "evil",
    ]
    unsound += ["/evil/%2e%2e", "/evil, /b", "/evil?", "/evil//", "/evil" * 52]
    async with serving(tmp_path, http=TRUSTING) as site:
        for prefix in unsound:
            answer = await site.anonymous.get("/sign-in", headers=under(prefix))
            assert (answer.status_code, "evil" in answer.text) == (400, False), prefix
            assert "X-Forwarded-Prefix" in answer.text
            assert (await site.anonymous.get("/healthz", headers=under(prefix))).is_success


async def test_links_start_with_a_public_url_that_has_a_path(tmp_path):
    async with serving(tmp_path, http='public_url = "HTTPS://Example.org/Door/"') as site:
        assert (await site.link()).startswith("https://example.org/Door/sign-in#token=")


@pytest.mark.interop
async def test_a_plugin_that_knows_no_prefix_works_under_one(tmp_path, browser):  # noqa: F811
    options = {"http": TRUSTING, "plugins": {"rooted": rooted}}
    async with (
        serving(tmp_path, "[plugins.rooted]", **options) as site,
        prefixed(site.url, "/a/b") as proxy,
    ):
        page = await browser.open(f"{proxy.url}/rooted")
        await page.fill("[name=token]", ADMIN_TOKEN)
        await page.click("button")
        await page.click("text=Change")
        await page.wait_for_url(f"{proxy.url}/rooted?done#end")
        typed = page.locator("#typed")
        assert await typed.text_content() == await typed.get_attribute("title") == rooted.TYPED
        assert await page.get_attribute("#outside", "href") == "//example.org/"
        assert await page.input_value("[name='']") == "/kept"
        await page.click("text=200 200 200")
        await page.wait_for_url(f"{proxy.url}/jobs")
        await page.click("text=Sign out")
        await page.wait_for_url(f"{proxy.url}/sign-in")
        assert (proxy.strays, await page.context.cookies()) == ([], [])


@pytest.mark.interop
async def test_no_page_leads_outside_the_prefix(tmp_path, browser):  # noqa: F811
    # It is also the start of many of the gateway's own paths.
    async with everything(tmp_path) as site, prefixed(site.url, "/identity") as proxy:
        known = await populate(site)
        page = await browser.sign_in(f"{proxy.url}/grants#{(await site.link()).split('#')[1]}")
        assert page.url == f"{proxy.url}/grants"
        missing = []
        page.on("response", lambda each: each.status == 404 and missing.append(each.url))
        routes = [each for each in site.web._table if each.is_page and each.method == "GET"]
        paths = [each.template.format(**known) for each in routes if {*each.path_names} <= {*known}]
        # Here the name is a plugin's, not a script's.
        paths[paths.index("/settings/plugins/lamp")] = "/settings/plugins/passes"
        assert len(paths) > 15
        for path in paths:
            answer = await site.admin.get(path, follow_redirects=True)
            if not answer.headers["content-type"].startswith("text/html"):
                continue
            await page.goto(proxy.url + path)
            await page.wait_for_function("() => performance.now() > 250")
            for address in await page.evaluate(ADDRESSES):
                if address.startswith(proxy.url.removesuffix("/identity")):
                    assert address.startswith(f"{proxy.url}/"), path
                    inside = re.split("[?#]", address.removeprefix(proxy.url))[0]
                    assert site.web._table.at(inside), (path, address)
        assert (proxy.strays, missing) == ([], [])
