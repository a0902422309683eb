"""Consent over the API: callers wait for their own answers, and only an admin gives one."""

import anyio
import pytest

from onceward_plugins.http.consents import MAX_WAITS_PER_CALLER
from tests.http.samples import JOB, grant, run_command
from tests.support.web import serving

pytestmark = pytest.mark.anyio

ASKING = "".join(grant(f"api:{name}") + "ask = true\n" for name in ("sam", "other", "admin"))


@pytest.fixture
async def site(tmp_path):
    async with serving(tmp_path, ASKING) as site:
        site.sam = await site.client("caller", "sam")
        yield site


async def send(client, job_id):
    return (await client.post("/v1/jobs", json=JOB | {"job_id": job_id})).json()


def decide(client, consent_id, allow):
    return client.post(f"/v1/consents/{consent_id}/decision", json={"allow": allow})


async def test_a_caller_follows_its_refusal_waits_for_the_yes_and_acts_once(site):
    refused = await send(site.sam, "first")
    assert (refused["stage"], refused["failure_code"]) == ("edge-rejected", "CONSENT_REQUIRED")
    assert (await site.sam.get("/v1/jobs/first")).json() == refused
    way = refused["detail"].rpartition("GET ")[2]
    (listed,) = (await site.admin.get("/v1/consents")).json()["consents"]
    asked = {key: JOB[key] for key in ("capability", "target", "arguments")}
    assert listed == listed | asked | {"state": "pending", "caller": "api:sam"}

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(decide, site.admin, listed["id"], True)
        assert (await site.sam.get(way)).json()["state"] == "allowed"
    assert site.home.calls == []
    assert (await send(site.sam, "second"))["stage"] == "provider-accepted"
    assert (await send(site.sam, "third"))["failure_code"] == "CONSENT_REQUIRED"
    assert len(site.home.calls) == 1


@pytest.mark.parametrize("role", ["caller", "kiosk", "viewer"])
async def test_anyone_but_an_admin_sees_only_their_own_and_decides_none(site, role):
    sams = (await send(site.sam, "1"))["consent"]
    own = (await send(await site.client("caller", "other"), "1"))["consent"]
    other = await site.client(role, "other")
    assert [each["id"] for each in (await other.get("/v1/consents")).json()["consents"]] == [own]
    hidden, absent = [await other.get(f"/v1/consents/{each}?wait_s=60") for each in (sams, "none")]
    assert (hidden.status_code, hidden.text) == (404, absent.text)
    assert (await decide(other, own, True)).status_code == 403
    assert (await other.get(f"/v1/consents/{own}?wait_s=0.01")).json()["state"] == "pending"


async def test_a_decision_is_a_plain_yes_or_no_and_one_that_comes_too_late_says_so(site):
    asked = (await send(site.admin, "1"))["consent"]
    for unclear in ("false", 1, None):
        assert (await decide(site.admin, asked, unclear)).status_code == 400
    assert (await decide(site.admin, "none", True)).status_code == 404
    assert (await decide(site.admin, asked, False)).json()["state"] == "denied"
    late = await decide(site.admin, asked, True)
    assert (late.status_code, late.json()["failure_code"]) == (409, "CONSENT_CLOSED")


async def test_one_callers_waits_are_bounded_and_a_stop_answers_them(site):
    way = f"/v1/consents/{(await send(site.sam, '1'))['consent']}?wait_s=60"
    statuses = []

    async def wait():
        statuses.append((await site.sam.get(way)).status_code)
        if statuses == [429]:
            await site.web.stop()

    with anyio.fail_after(30):
        async with anyio.create_task_group() as tasks:
            for _ in range(MAX_WAITS_PER_CALLER + 1):
                tasks.start_soon(wait)
    assert statuses == [429] + [200] * MAX_WAITS_PER_CALLER


async def test_the_owner_lists_allows_and_denies_from_the_command_line(site, tmp_path):
    async def run(*words):
        result = await run_command(tmp_path, *words)
        return result.exit_code, result.output

    lamp = ("send", "home/light.lamp", "on")
    assert (await run(*lamp, "--dry-run"))[1].startswith("Would ask first.")
    assert await run("consents", "list") == (0, "Nobody is waiting for an answer.\n")
    sams = (await send(site.sam, "1"))["consent"]
    advice = (await run(*lamp))[1].rpartition("onceward ")[2].split()
    row = (await run("consents", "list"))[1].splitlines()[2]
    assert row.split()[:6] == [sams, "pending", "api:sam", "switch", "light.lamp", "on"]

    assert (await run(*advice))[1].startswith("Allowed. api:admin may switch light.lamp on, once")
    assert ((await run(*lamp))[0], len(site.home.calls)) == (0, 1)
    assert (await run("consents", "deny", sams))[0] == 0
    status, said = await run("consents", "allow", sams)
    assert status == 1 and "refused already" in said
    assert sams not in (await run("consents", "list"))[1]
    assert sams in (await run("consents", "list", "--all"))[1]
