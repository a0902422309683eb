"""Settings, sockets, TLS and stopping."""

import socket
import ssl
from datetime import UTC, datetime, timedelta

import anyio
import httpx
import pytest
import trustme

from onceward import ConfigError, Finding, Outcome
from tests.http.samples import JOB, grant
from tests.support.waiting import accepts, until
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('guest_listen = "8471"', "guest_listen must be an address and a port"),
        ('guest_listen = "http://127.0.0.1:8471"', "guest_listen must be an address and a port"),
        ('public_url = "home.example"', "public_url must be like"),
        ('public_url = "https://home.example/guests?a"', "public_url must be like"),
        ('trusted_proxies = ["*"]', "is not an address"),
        ('cert_file = "none.pem"', "not a readable"),
        ('key_file = "none.pem"', "key_file needs cert_file"),
    ],
)
async def test_a_mistake_names_its_key_and_the_fix(tmp_path, line, words):
    with pytest.raises(ConfigError, match=words):
        async with serving(tmp_path, http=line):
            pass


async def test_a_taken_port_stops_the_start(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        line = f'guest_listen = "127.0.0.1:{other.getsockname()[1]}"'
        with pytest.raises(ConfigError, match=r"plugins\.http\.guest_listen: cannot listen"):
            async with serving(tmp_path, http=line):
                pass


async def test_the_public_url_leads_to_the_console_only_without_a_guest_listener(tmp_path):
    line = 'public_url = " https://Home.example/ "\n'
    async with serving(tmp_path, http=line) as site:
        assert (await site.link()).startswith("https://home.example/sign-in#")
    async with serving(tmp_path, http=line + 'guest_listen = "127.0.0.1:0"') as site:
        assert (await site.link()).startswith(f"{site.url}/sign-in#")
        assert site.web.link("/guest", guest=True) == "https://home.example/guest"


async def test_https_is_served_and_a_reload_takes_a_renewed_certificate(tmp_path):
    def renew():
        authority, trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
            tmp_path / "a.pem"
        )
        authority.configure_trust(trust)
        return trust

    old = renew()
    async with serving(tmp_path, http='cert_file = "a.pem"') as site:
        answer = await site.connect(verify=old).post("/sign-in", data={"token": ADMIN_TOKEN})
        assert "Secure" in answer.headers["set-cookie"]
        new = renew()
        await site.host.ask("reload", object)
        assert (await site.connect(verify=new).get("/healthz")).status_code == 200
        with pytest.raises(httpx.ConnectError):
            await site.connect(verify=old).get("/healthz")


async def test_a_certificate_that_ends_soon_is_a_finding(tmp_path):
    soon = trustme.CA().issue_cert("127.0.0.1", not_after=datetime.now(UTC) + timedelta(days=3))
    soon.private_key_and_cert_chain_pem.write_to_path(tmp_path / "a.pem")
    async with serving(tmp_path, http='cert_file = "a.pem"') as site:
        assert any("a.pem expires on" in each.detail for each in await site.host.findings())


async def test_a_stop_answers_the_job_in_flight_and_frees_the_port(tmp_path):
    answers = []

    async def slow(*_):
        await anyio.sleep(0.2)
        return Outcome.accepted()

    async def post(url):
        async with httpx.AsyncClient(trust_env=False, verify=False, timeout=30) as client:
            headers = {"authorization": f"Bearer {ADMIN_TOKEN}"}
            answers.append(await client.post(f"{url}/v1/jobs", json=JOB, headers=headers))

    async with anyio.create_task_group() as tasks, serving(tmp_path, grant("api:admin")) as site:
        site.home.answer = slow
        tasks.start_soon(post, site.url)
        await until(lambda: site.home.calls)
    assert answers[0].json()["stage"] == "provider-accepted"
    assert not accepts(int(site.url.rpartition(":")[2]))


async def test_a_short_admin_token_is_a_finding(tmp_path):
    (tmp_path / "admin.token").write_text("secret")
    async with serving(tmp_path) as site:
        found = await site.host.ask("findings", list[Finding], probe=False)
        assert any(each.level == "warning" and "guessed" in each.detail for each in found)
