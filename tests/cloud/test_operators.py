"""Each operator can do what their token says, by any way in, and the record shows it."""

import re
import subprocess
import sys
from functools import partial

import pytest
from anyio.to_thread import run_sync

from onceward import Refusal
from onceward_cloud import Client, Operator
from tests.cloud.rig import ACCEPTED, LAMP, POWER, grant
from tests.release.surface import ROOT

pytestmark = pytest.mark.anyio


async def test_a_token_is_a_caller_that_keeps_to_its_gateways_until_it_is_revoked(any_site):
    site = any_site
    home = await site.enrol(grants=grant("cloud:ann"))
    await site.enrol("other")
    token = (await site.run("tokens", "create", "ann", "--gateway", "flat")).strip()
    ann = await site.client(token)
    reader = await site.client(await site.cloud.create_token("bob", read_only=True))
    async with site.online(home):
        assert await site.outcome("a", api=ann) == ACCEPTED
        assert await site.outcome("a") == (200, "CAPABILITY_DENIED")
        assert await site.outcome("b", api=reader) == (403, "ROLE_DENIED")
        assert await site.outcome("b", "other", ann) == (404, "GATEWAY_NOT_FOUND")
        with pytest.raises(Refusal, match="may only read"):
            await site.cloud.send("flat", "b", POWER, LAMP, by=Operator(name="b", read_only=True))
    assert home.devices.count() == 1
    assert [each["name"] for each in (await ann.get("/v1/gateways")).json()["gateways"]] == ["flat"]
    for path in ("other", "other/targets", "other/jobs"):
        assert (await ann.get(f"/v1/gateways/{path}")).status_code == 404
        assert (await reader.get(f"/v1/gateways/{path}")).status_code == 200
    entries = (await ann.get("/v1/record")).json()["entries"]
    assert {each["gateway"] for each in entries} == {"flat"}
    assert (entries[1]["by"], entries[1]["details"]["target"]) == ("ann", LAMP)
    assert (await ann.get("/metrics")).status_code == 403
    assert token not in await site.run("record") + await site.run("tokens", "list")
    await site.run("tokens", "revoke", "ann")
    assert (await ann.get("/v1/gateways")).status_code == 401


async def test_every_route_is_guarded_as_its_document_says_and_is_in_the_manual(site):
    manual = (ROOT / "docs/cloud.md").read_text()
    reader = await site.client(await site.cloud.create_token("bob", read_only=True))
    open_to_all = set()
    for template, methods in (await site.api.get("/openapi.json")).json()["paths"].items():
        path = template.replace("{name}", "NAME").replace("{job_id}", "ID")
        for method, operation in methods.items():
            assert f"`{method.upper()} {path}`" in manual
            if operation["x-roles"] == "anyone":
                open_to_all.add(path)
                continue
            stranger = await site.api.request(method, path, headers={"authorization": ""})
            assert stranger.status_code == 401
            is_denied = (await reader.request(method, path)).status_code == 403
            assert is_denied == ("viewer" not in operation["x-roles"])
            assert is_denied or method == "get"
    assert open_to_all == {"/healthz", "/readyz", "/openapi.json", "/v1/enrolments"}
    names = re.findall(r"^# TYPE (\S+)", (await site.api.get("/metrics")).text, re.MULTILINE)
    assert [name for name in names if name not in manual and "_created" not in name] == []
    assert (await site.api.get("/nothing", headers={"accept": "text/html"})).status_code == 404
    mistyped = await site.api.post("/v1/tokens", json={"name": "a", "gateway": ["flat"]})
    assert mistyped.status_code == 400


async def test_the_client_does_all_that_the_api_does(site):
    def use():
        with Client(site.url, site.token) as cloud:
            assert cloud.gateways() == [cloud.gateway("flat")]
            assert cloud.gateways(after="flat") == []
            assert cloud.targets("flat")[0].target == LAMP
            switch = partial(cloud.send, "flat", capability=POWER, target=LAMP)
            jobs = [switch(job_id, arguments={"value": True}) for job_id in ("..", "a/b?c")]
            assert [cloud.job("flat", each.job_id) for each in jobs] == jobs
            assert cloud.jobs("flat", before=jobs[1].position) == jobs[:1]
            cloud.create_token("ann", gateways=["flat"])
            assert cloud.tokens() == [Operator(name="ann", gateways=("flat",))]
            cloud.revoke_token("ann")
            assert cloud.rotate_key() == 2
            cloud.trust("flat")
            cloud.invite("next")
            cloud.remove("next")
            assert [each.kind for each in cloud.record(gateway="next", limit=1)] == [
                "gateway.removed"
            ]
            with pytest.raises(Refusal) as refused:
                cloud.gateway("next")
            assert refused.value.code == "GATEWAY_NOT_FOUND"

    async with site.online(await site.enrol()):
        await run_sync(use)


def test_the_client_and_the_rules_load_none_of_the_extras_libraries():
    program = (
        "import sys, onceward_cloud.rules, onceward_cloud.commands;"
        "from onceward_cloud import Client;"
        "assert not {'sqlalchemy', 'psycopg', 'amqtt'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
