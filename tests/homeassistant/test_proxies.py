"""What lies between the gateway and Home Assistant: an address, TLS and a reverse proxy."""

import asyncio
import ssl
from contextlib import asynccontextmanager, suppress

import httpx
import pytest
import trustme
from hypothesis import given, settings
from hypothesis import strategies as st
from websockets.uri import parse_uri

from onceward import ConfigError
from onceward_adapters.homeassistant.settings import api_url
from onceward_conformance import VirtualHome
from tests.homeassistant.rig import ACCEPTED, UNKNOWN, gateway_for, refused, verdict
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.anyio

LAMP = "light.lamp"
REJECTED = ("provider-rejected", "PROVIDER_REJECTED")


class Proxy:
    """Serves a home under /ha, or gives its own answer to requests that start a certain way."""

    def __init__(self, port):
        self.port = port
        self.answers = {}
        self.answered = 0

    async def serve(self, reader, writer):
        async def pipe(source, sink):
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    sink.write(data.replace(b" /ha/api/", b" /api/"))
            sink.close()

        head = await reader.readuntil(b"\r\n\r\n")
        for start, (status, body) in self.answers.items():
            if head.startswith(start):
                self.answered += 1
                moved = f"Location: ws://127.0.0.1:{self.port}/api/websocket"
                lines = (f"HTTP/1.1 {status} X", moved, f"Content-Length: {len(body)}")
                writer.write("\r\n".join((*lines, "Connection: close", "", body)).encode())
                await reader.read()
                return writer.close()
        home_reader, home_writer = await asyncio.open_connection("127.0.0.1", self.port)
        home_writer.write(head.replace(b" /ha/api/", b" /api/"))
        await asyncio.gather(pipe(reader, home_writer), pipe(home_reader, writer))
        return None


@asynccontextmanager
async def proxied(home):
    proxy = Proxy(home.port)
    proxy.server = await asyncio.start_server(proxy.serve, "127.0.0.1", 0)
    proxy.url = f"http://127.0.0.1:{proxy.server.sockets[0].getsockname()[1]}/ha/"
    try:
        yield proxy
    finally:
        proxy.server.close()


async def test_a_path_prefix_works_and_the_environment_is_ignored(virtual, connect, monkeypatch):
    for name in ("http_proxy", "https_proxy", "ws_proxy", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    async with proxied(virtual) as proxy, connect(virtual, LAMP, url=proxy.url) as gateway:
        assert verdict(await gateway.power(LAMP)) == ACCEPTED


async def test_a_proxys_own_answers_are_classed_honestly_and_never_followed(virtual, tmp_path):
    cases = {
        (200, "<html>Sign in</html>"): UNKNOWN,
        (307, ""): UNKNOWN,
        (502, "Bad gateway"): UNKNOWN,
        (504, "{"): UNKNOWN,
        (400, "400: Bad Request"): REJECTED,
        (403, "Forbidden"): REJECTED,
        (429, "Slow down"): REJECTED,
    }
    async with (
        proxied(virtual) as proxy,
        gateway_for(tmp_path, virtual, LAMP, url=proxy.url) as gateway,
    ):
        for answer, expected in cases.items():
            proxy.answers[b"POST"] = answer
            assert verdict(await gateway.power(LAMP)) == expected
        assert proxy.answered == len(cases)
        proxy.answers[b"POST"] = (502, "Bad gateway")
        assert (await gateway.power(LAMP)).detail.startswith(
            "A proxy answered 502, before or after"
        )
        proxy.answers[b"GET /ha/api/ "] = (404, "")
        [finding] = await gateway.findings()
        assert (finding["level"], "REST API answers 404" in finding["detail"]) == ("error", True)
        proxy.server.close()
        assert verdict(await gateway.power(LAMP)) == refused("PROVIDER_UNAVAILABLE")
    assert virtual.calls == []


@pytest.mark.parametrize(
    ("status", "advice"),
    [(301, "final address"), (400, "trusted_proxies"), (403, "ip_bans"), (502, "may be down")],
)
async def test_a_refused_handshake_is_explained_and_retried(virtual, tmp_path, status, advice):
    async with proxied(virtual) as proxy:
        proxy.answers[b"GET"] = (status, "")
        async with gateway_for(tmp_path, virtual, url=proxy.url, ready=False) as gateway:
            await until(lambda: advice in gateway.detail)
            proxy.answers.clear()
            await until(lambda: gateway.provider.ready)


async def test_tls_is_verified_against_ca_file(connect, tmp_path):
    authority = trustme.CA()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    async with VirtualHome(tls=context) as home:
        async with connect(home, ready=False) as gateway:
            await until(lambda: "is not trusted" in gateway.detail)
        async with connect(home, LAMP, ca_file="ca.pem") as gateway:
            assert verdict(await gateway.power(LAMP)) == ACCEPTED


@pytest.mark.parametrize("ending", ["", "/", "/api", "/api/", "/api/websocket", " "])
def test_an_address_works_as_people_write_it(ending):
    assert api_url(f"HTTP://ha.local:8123{ending}") == "http://ha.local:8123/api"


@pytest.mark.parametrize(
    ("setting", "named"),
    [
        ({"url": "ha.local:8123"}, "http:// or https://"),
        ({"url": "http://ha.local:port"}, "http:// or https://"),
        ({"url": "http://me:hunter2@ha.local"}, "no user name"),
        ({"token": "Bearer hunter2"}, "only the token"),
        ({"transport": "ws"}, "transport"),
    ],
)
async def test_a_mistaken_setting_is_named_and_no_secret_quoted(virtual, tmp_path, setting, named):
    with pytest.raises(ConfigError, match=named) as caught:
        async with gateway_for(tmp_path, virtual, **setting):
            pass
    assert "hunter2" not in str(caught.value)


@settings(max_examples=500)
@given(
    st.sampled_from(["http://", "http://a", "https://[::1"]),
    st.text("a1:/[]@?#.%\\ é^", max_size=4),
)
def test_any_address_is_refused_or_usable_by_both_transports(scheme, rest):
    try:
        api = api_url(scheme + rest)
    except ValueError as error:
        assert str(error).startswith("url ")
    else:
        assert httpx.URL(api).host == parse_uri(f"ws{api[4:]}").host
        assert api_url(api) == api
