"""The owner sees who asks for what, and only a deliberate answer decides it."""

import pytest
from msgspec.structs import replace

from tests.http.samples import JOB, grant
from tests.support.memory import MemoryHome, target
from tests.support.web import serving

pytestmark = pytest.mark.anyio


@pytest.fixture
async def site(tmp_path):
    home = MemoryHome(replace(target("light.lamp"), title="<b>Lamp</b>"))
    async with serving(tmp_path, grant("api:sam") + "ask = true\n", home=home) as site:
        site.sam = await site.client("caller", "sam")
        site.asked = (await site.sam.post("/v1/jobs", json=JOB)).json()["consent"]
        site.page = f"/consents/{site.asked}"
        yield site


async def state(site):
    return (await site.host.consents.get(site.asked)).state


async def test_a_request_comes_first_on_an_admins_overview_and_on_no_viewers(site):
    text, question = (await site.admin.get("/")).text, "api:sam asks to switch &lt;b&gt;Lamp"
    assert text.index(question) < text.index("The gateway can act")
    assert "Nothing needs your attention" not in text
    viewer = await site.client("viewer")
    assert site.asked not in (await viewer.get("/")).text.partition("Latest jobs")[0]
    assert (await viewer.get(site.page)).status_code == 403


async def test_opening_or_previewing_the_link_decides_and_tells_nothing(site):
    for method in ("GET", "HEAD"):
        assert (await site.admin.request(method, f"{site.page}?allow=true")).status_code == 200
        preview = await site.anonymous.request(method, site.page, follow_redirects=True)
        assert preview.url.path == "/sign-in" and "Lamp" not in preview.text
    assert await state(site) == "pending"


async def test_the_page_says_what_became_of_the_yes(site):
    await site.admin.post(site.page, data={"allow": "true"})
    assert "Nothing has been sent yet" in (await site.admin.get(site.page)).text
    await site.sam.post("/v1/jobs", json=JOB | {"job_id": "second"})
    assert "they have used the yes" in (await site.admin.get(site.page)).text
    late = await site.admin.post(site.page, data={"allow": "false"})
    assert (late.status_code, await state(site)) == (409, "used")


async def test_the_timeline_words_each_step(site):
    for allow in (True, False):
        await site.host.consents.decide(site.asked, allow=allow, by="api:admin")
    text = (await site.admin.get("/timeline")).text.replace("&lt;b&gt;Lamp&lt;/b&gt;", "Lamp")
    assert "api:sam asked for consent to switch Lamp on." in text
    assert "api:sam was allowed to switch Lamp on, once." in text
    assert "api:sam was not allowed to switch Lamp on." in text


async def test_a_dry_run_says_that_the_owner_would_be_asked_and_asks_nobody(site):
    form = {key: JOB[key] for key in ("capability", "target")}
    page = await site.admin.post(
        "/grants/try", data=form | {"who": "api:sam", "argument.value": "false"}
    )
    assert "You would be asked first" in page.text
    assert len(await site.host.consents.all()) == 1


async def test_a_grant_made_in_the_form_or_the_api_asks(site):
    given = {"capability": JOB["capability"], "targets": [JOB["target"]]}
    await site.admin.post("/grants", data=given | {"who": "api:form", "ask": "true"})
    await site.admin.post("/v1/grants", json=given | {"who": "api:json", "ask": True})
    for name in ("form", "json"):
        receipt = await (await site.client("caller", name)).post("/v1/jobs", json=JOB)
        assert receipt.json()["failure_code"] == "CONSENT_REQUIRED"
