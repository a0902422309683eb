"""Each stated limit has a quick, clear refusal, and no bad input claims a job's id."""

import json

import anyio
import pytest

from onceward_plugins.http.limits import MAX_CLIENTS, Allowance
from tests.http.samples import JOB, grant
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio
TEXT = json.dumps(JOB)


async def connect(site):
    return await anyio.connect_tcp("127.0.0.1", int(site.url.rpartition(":")[2]))


async def test_a_malformed_job_names_its_fault_and_claims_no_id(tmp_path):
    async with serving(tmp_path, grant("api:admin")) as site:
        for body, words in (
            (b"", "missing required field"),
            (TEXT[:-1], "not valid JSON"),
            (TEXT.encode("utf-16"), "UTF-8"),
            (TEXT.encode().replace(b"lamp", b"\xff"), "UTF-8"),
            ("[]", "Expected `object`"),
            (json.dumps(JOB | {"entity_id": "all"}), "entity_id"),
            (json.dumps(JOB | {"job_id": "job-1\n"}), "job_id"),
            (json.dumps(JOB | {"job_id": "x" * 201}), "job_id"),
            (json.dumps(JOB | {"target": "home/light.lamp\0"}), "printable"),
            (TEXT.replace("true", 'true, "value": false'), "twice"),
            (TEXT.replace("true", "[" * 40 + "]" * 40), "32 levels"),
            (TEXT.replace("true", "[" * 30_000 + "]" * 30_000), "32 levels"),
            (TEXT.replace("true", str(2**64 - 1)), "64 bits"),
        ):
            answer = await site.admin.post("/v1/jobs", content=body)
            assert (answer.status_code, answer.json()["failure_code"]) == (400, "INVALID_REQUEST")
            assert words in answer.json()["detail"]
        assert await site.host.history.receipts() == []
        answer = await site.admin.post("/v1/jobs", content=f"\ufeff{TEXT}\r\n")
        assert answer.json()["stage"] == "provider-accepted"


async def test_a_large_body_is_refused_before_it_is_sent_or_while_it_arrives(tmp_path):
    async def chunks():
        for _ in range(9):
            yield b" " * 8192

    async with serving(tmp_path) as site, await connect(site) as stream:
        assert (await site.admin.post("/v1/jobs", content=chunks())).status_code == 413
        assert (await site.admin.post("/v1/jobs", content=TEXT.ljust(65_536))).status_code == 200
        await stream.send(
            f"POST /v1/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n"
            "Content-Length: 65537\r\n\r\n".encode()
        )
        assert (await stream.receive()).startswith(b"HTTP/1.1 413")


async def test_a_large_head_is_refused_whether_or_not_it_arrives_at_once(tmp_path):
    async with serving(tmp_path) as site, await connect(site) as stream:
        answer = await site.anonymous.get("/healthz", headers={"x-filler": "x" * 17_000})
        assert answer.status_code in (400, 431)
        await stream.send(b"GET /" + b"x" * 17_000)
        assert (await stream.receive()).startswith(b"HTTP/1.1 400")


async def test_a_guesser_learns_nothing_from_a_hit_and_locks_nobody_out(tmp_path):
    async with serving(tmp_path, http='trusted_proxies = ["127.0.0.1"]') as site:

        async def status(token, address):
            headers = {"authorization": f"Bearer {token}", "x-forwarded-for": address}
            return (await site.anonymous.get("/v1/health", headers=headers)).status_code

        assert await status(ADMIN_TOKEN, "192.0.2.1") == 200
        for addresses in (["192.0.2.1"] * 20, [f"2001:db8::{n}" for n in range(20)]):
            statuses = [await status("wrong", address) for address in addresses]
            assert statuses[:10] == [401] * 10 and statuses[-1] == 429
        assert await status(ADMIN_TOKEN, "2001:db8::99") == 429
        assert await status(await site.token("viewer"), "2001:db8::99") == 200
        assert await status(ADMIN_TOKEN, "192.0.2.1") == 200
        assert await status(ADMIN_TOKEN, "192.0.2.2") == 200


async def test_a_forwarded_address_counts_only_from_a_trusted_proxy(tmp_path):
    async with serving(tmp_path) as site:
        for number in range(15):
            answer = await site.anonymous.post(
                "/sign-in",
                data={"token": "wrong"},
                headers={"x-forwarded-for": f"192.0.2.{number}"},
            )
        assert (answer.status_code, answer.headers["retry-after"]) == (429, "6")


async def test_one_busy_credential_does_not_slow_another(tmp_path):
    async with serving(tmp_path, http="requests_per_s = 1") as site:
        busy = await site.client("viewer")
        answers = [await busy.get("/v1/health") for _ in range(30)]
        assert [each.status_code for each in answers[:10]] == [200] * 10
        assert "RATE_LIMITED" in {each.json().get("failure_code") for each in answers}
        assert (await site.admin.get("/v1/health")).status_code == 200


def test_an_allowance_refills_to_its_burst_and_forgets_the_oldest_client():
    now = [0.0]
    allowance = Allowance(2, 0.5, lambda: now[0])
    assert [allowance.take("a") for _ in range(3)] == [True, True, False]
    now[0] = 2
    assert [allowance.take("a") for _ in range(2)] == [True, False]
    now[0] = 1000
    assert [allowance.take("a") for _ in range(3)] == [True, True, False]
    for client in range(MAX_CLIENTS):
        allowance.take(str(client))
    assert allowance.left("a") == 2
