"""The console's forms and pages, as plain HTTP."""

import html
import re

import pytest

from onceward import Grant, GrantSet, Outcome, Receipt, Stage
from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from onceward_plugins.console.steps import path_of
from tests.http.everything import everything
from tests.http.samples import JOB, csrf_of, grant, sign_in
from tests.support.memory import MemoryHome, target
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio

POWER = "device.power.set.v1"
FORM = {"who": "api:admin", "capability": POWER, "targets": ["home/light.lamp"]}


async def text_of(client, path):
    answer = await client.get(path)
    assert answer.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", answer.text)).split())


async def stored(site):
    return await site.host.read(lambda tx: site.host.grants.all(tx, "console:"))


async def code_of(site, job_id, **changes):
    answer = await site.admin.post("/v1/jobs", json=JOB | {"job_id": job_id} | changes)
    return answer.json()["failure_code"]


async def test_a_grant_made_in_the_console_holds_its_limits_until_it_is_revoked(tmp_path):
    async with serving(tmp_path) as site:
        form = FORM | {"argument.value": "false", "max_uses": "5", "per_minute": "2", "ends": ""}
        assert (await site.admin.post("/grants", data=form)).status_code == 303
        off = {"arguments": {"value": False}}
        assert await code_of(site, "1") == "ARGUMENT_DENIED"
        assert [await code_of(site, n, **off) for n in "234"] == [None, None, "RATE_LIMITED"]
        assert "Used 2 of 5" in await text_of(site.admin, "/grants?q=LAMP")
        assert "No grant matches" in await text_of(site.admin, "/grants?q=plug")

        await site.admin.post("/grants/revoke", data={"id": (await stored(site))[0].id})
        assert await code_of(site, "5", **off) == "CAPABILITY_DENIED"
        assert "Revoked" in await text_of(site.admin, "/grants?ended=true")
        changes = await site.host.history.entries("changes", mentioning="api:admin")
        assert [each.kind for each in changes] == ["grant.revoked", "grant.stored"]


async def test_a_form_that_makes_no_sense_says_why_and_stores_nothing(tmp_path):
    async with serving(tmp_path) as site:
        config = tmp_path / "gateway.toml"
        config.write_text('time_zone = "Europe/Berlin"\n' + config.read_text())
        await site.host.ask("reload", object)
        for changes, words in (
            ({"who": ""}, "`who` is required"),
            ({"who": "admin"}, "prefix"),
            ({"targets": []}, "at least one target"),
            ({"targets": ["home/*"]}, "no patterns"),
            ({"capability": "a.b.v1"}, "No loaded plugin"),
            ({"capability": "mqtt.publish.v1"}, "must list the allowed values"),
            ({"argument.value": "maybe"}, "Expected `bool`"),
            ({"max_uses": "0"}, "`max_uses` is not valid"),
            ({"ends": "2001-01-01T10:00"}, "in the past"),
            ({"ends": "2100-03-28T02:30"}, "does not exist"),
            ({"starts": "2100-01-02", "ends": "2100-01-01"}, "ends before it starts"),
        ):
            answer = await site.admin.post(
                "/grants", data=FORM | changes, headers={"x-onceward-form": "1"}
            )
            assert words in answer.json()["detail"]
        assert await stored(site) == []


async def test_a_grant_for_a_name_that_no_token_has_says_so(tmp_path):
    async with serving(tmp_path) as site:
        owner = await sign_in(site, ADMIN_TOKEN)
        form = FORM | {"csrf": await csrf_of(owner)}
        await site.token("caller", "panel")
        for who, is_stranger in (("api:panel", False), ("api:pannel", True), ("cloud:a", False)):
            page = await owner.post("/grants", data=form | {"who": who}, follow_redirects=True)
            assert ("No credential has that name" in page.text) == is_stranger


async def test_no_form_offers_to_grant_a_scripts_run(tmp_path):
    async with everything(tmp_path) as site:
        assert "script.run.v1" not in (await site.admin.get("/grants/new")).text
        asked = await site.admin.get("/grants/new?capability=script.run.v1")
        posted = await site.admin.post("/grants", data=FORM | {"capability": "script.run.v1"})
        for answer in (asked, posted):
            assert (answer.status_code, "approve it" in answer.text) == (400, True)
        assert await stored(site) == []


async def test_a_listed_code_is_never_shown_again(tmp_path):
    form = {
        "who": "api:admin",
        "capability": "zwave_js.set_lock_usercode.v1",
        "argument.code_slot": "3",
        "argument.usercode": "049381\r\n 771204\r\n",
    }
    async with serving(tmp_path) as site:
        answer = await site.admin.post("/grants", data=form | {"targets": "home/lock.door"})
        assert answer.status_code == 303
        assert "2 secret values" in await text_of(site.admin, "/grants")
        trial = form | {"target": "home/lock.door", "argument.usercode": "049381"}
        tried = await site.admin.post("/grants/try", data=trial)
        assert "It would be refused" in tried.text
        assert not re.search("049381|keyed:", tried.text + (await site.admin.get("/grants")).text)


async def test_the_files_grants_are_not_revoked_here(tmp_path):
    async with serving(tmp_path, grant("api:admin") + 'name = "own"') as site:
        for set_id, status in (("file:own", 400), ("console:none", 404)):
            answer = await site.admin.post("/grants/revoke", data={"id": set_id})
            assert answer.status_code == status
        assert "Revoke" not in await text_of(site.admin, "/grants")
        assert await code_of(site, "1") is None


async def test_an_unknown_outcome_and_a_lost_adapter_need_attention(tmp_path):
    async def cut(*_):
        return Outcome.unknown("The link was cut.")

    async with serving(tmp_path, grant("api:admin")) as site:
        assert "Outcome unknown" not in await text_of(site.admin, "/")
        site.home.answer = cut
        await code_of(site, "1")
        site.home.host.set_status(False, "It refused the token.")
        page = await text_of(site.admin, "/")
        assert "The gateway cannot act" in page and "home: It refused the token." in page
        assert "Outcome unknown: Switch light.lamp on" in page


async def test_a_restore_is_confirmed_from_the_overview(tmp_path):
    async with serving(tmp_path) as site:
        await site.admin.post("/grants", data=FORM)
        back_up(tmp_path / "data", tmp_path / "backup")
    restore(tmp_path / "backup", tmp_path / "data", site.host.clock.now_ms())
    async with serving(tmp_path) as site:
        assert "I have reviewed them" in await text_of(site.admin, "/")
        assert "Suspended" in await text_of(site.admin, "/grants")
        await site.admin.post("/restore/confirm")
        assert await code_of(site, "1") is None


async def test_a_clock_and_a_replaced_device_are_accepted_from_the_overview(tmp_path):
    now = [1_900_000_000_000]
    async with serving(tmp_path, wall_ms=lambda: now[0]) as site:
        await site.admin.post("/grants", data=FORM)
        now[0] -= 60_000
        site.home.host.set_topology([target("light.lamp", id="new")])
        viewer = await site.client("viewer")
        assert await code_of(site, "1") == "TARGET_REPLACED"
        for button, path, form in (
            ("The clock is right", "/clock/accept", {}),
            ("Accept the change", "/targets/repin", {"target": "home/light.lamp"}),
        ):
            assert button not in await text_of(viewer, "/")
            assert (await viewer.post(path, data=form)).status_code == 403
            assert button in await text_of(site.admin, "/")
            await site.admin.post(path, data=form)
            assert button not in await text_of(site.admin, "/")
        assert await code_of(site, "2") is None


async def test_text_from_callers_and_devices_stays_text(tmp_path):
    markup = '"><b/x>'
    home = MemoryHome(target(f"light.{markup}", caution=markup))
    async with serving(tmp_path, home=home) as site:
        name = f"home/light.{markup}"
        await site.admin.post("/grants", data=FORM | {"targets": name, "note": markup})
        await site.admin.post("/credentials", data={"name": "a", "note": markup})
        await code_of(site, markup, target=name)
        await code_of(site, "2", capability=markup, target=markup)
        for path in ("/", "/jobs", "/grants", "/grants/new", "/grants/try", "/credentials"):
            page = (await site.admin.get(path, params={"who": markup})).text
            assert "&lt;b/x&gt;" in page and "<b/x>" not in page, path


@pytest.mark.parametrize("first_page", ["/jobs", "/jobs?stage=edge-rejected"])
async def test_paging_shows_every_job_once_even_within_one_millisecond(tmp_path, first_page):
    now = [1_900_000_000_000]
    async with serving(tmp_path, wall_ms=lambda: now[0]) as site:
        for number in range(70):
            now[0] += number % 7 == 0
            await code_of(site, f"{number}+#&%41")
        seen, path = [], [first_page]
        while path:
            page = (await site.admin.get(html.unescape(path[0]))).text
            seen += re.findall(r"<code>api:admin/(\d+)\+", page)
            path = re.findall(r'href="([^"]*)">Older jobs', page)
        assert seen == [str(number) for number in reversed(range(70))]


@pytest.mark.parametrize(
    ("stage", "attempted_at_ms", "code", "states"),
    [
        (Stage.PROVIDER_ACCEPTED, 1, None, "done done done done done"),
        (Stage.PROVIDER_REJECTED, 1, "X", "done done done failed done"),
        (Stage.UNKNOWN, 1, "X", "done done done unknown done"),
        (Stage.UNKNOWN, None, "INTERRUPTED", "done done unknown unknown done"),
        (Stage.EDGE_REJECTED, 1, "X", "done done done failed done"),
        (Stage.EDGE_REJECTED, None, "X", "failed done skipped skipped done"),
        (Stage.EDGE_REJECTED, None, "INTERRUPTED", "done done skipped skipped done"),
        (Stage.EDGE_ACCEPTED, None, None, "done done waiting waiting waiting"),
        (Stage.EDGE_ACCEPTED, 1, None, "done done done waiting waiting"),
    ],
)
def test_the_five_steps_claim_no_more_than_the_receipt(stage, attempted_at_ms, code, states):
    job = Receipt(job_id="a:1", stage=stage, attempted_at_ms=attempted_at_ms, failure_code=code)
    assert [step.state for step in path_of(job)] == states.split()


async def test_a_grant_that_ends_beyond_the_calendar_is_still_listed(tmp_path):
    one = Grant(who="api:admin", capability=POWER, targets=("home/light.lamp",))
    endless = GrantSet(id="other:1", grants=(one,), ends_at_ms=2**53 - 1)
    async with serving(tmp_path) as site:
        await site.host.write(lambda tx: site.host.grants.put(tx, endless, by="test"))
        assert "Dec 9999" in await text_of(site.admin, "/grants")


async def test_the_consoles_grants_are_bounded_both_ended_and_in_force(tmp_path):
    def fill(tx):
        for number in range(1204):
            ends_at_ms = 1 if number < 205 else None
            one = GrantSet(id=f"console:{number}", grants=(), ends_at_ms=ends_at_ms)
            site.host.grants.put(tx, one, by="test")

    async with serving(tmp_path) as site:
        await site.host.write(fill)
        assert (await site.admin.post("/grants", data=FORM)).status_code == 303
        assert "LIMIT_REACHED" in (await site.admin.post("/grants", data=FORM)).text
        assert len(await stored(site)) == 1200
        assert "Older grants" in await text_of(site.admin, "/grants?skip=800")
        assert "Older grants" not in await text_of(site.admin, "/grants?skip=900")
