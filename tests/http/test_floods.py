"""One address cannot shut others out, however it holds its connections, and the owner is told."""

import asyncio
import socket
import ssl
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from types import SimpleNamespace

import anyio
import pytest
import trustme
from starlette.responses import Response, StreamingResponse

from onceward_plugins.http.addresses import networks_of
from onceward_plugins.http.crowding import choose_to_drop
from onceward_plugins.http.limits import ConnectionLimits
from onceward_plugins.http.listener import Listener
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN, serving

pytestmark = pytest.mark.anyio
FLOODER, GUEST, PROXY = "127.0.0.2", "127.0.0.3", "127.0.0.4"
GUEST_LISTENER = 'guest_listen = "127.0.0.1:0"\n'
PLACES = 40
CHUNK = bytes(65_536)


def head(line, forwarded=None, length=0):
    header = f"X-Forwarded-For: {forwarded}\r\n" if forwarded else ""
    return f"{line} HTTP/1.1\r\nHost: x\r\n{header}Content-Length: {length}\r\n\r\n".encode()


class Clients:
    """Raw connections from chosen loopback addresses. Nothing is read until a test asks."""

    def __init__(self, url, stack):
        self._port, self._stack = int(url.rpartition(":")[2]), stack

    async def open(self, source, data=b"", tls=None):
        stream = await anyio.connect_tcp("127.0.0.1", self._port, local_host=source)
        self._stack.push_async_callback(anyio.aclose_forcefully, stream)
        if tls:
            stream = await anyio.streams.tls.TLSStream.wrap(
                stream, hostname="127.0.0.1", ssl_context=tls
            )
        if data:
            await stream.send(data)
        return stream

    def burst(self, source, data, count):
        """Connections that all wait in the system's queue before the server has a turn."""
        for _ in range(count):
            raw = socket.create_connection(("127.0.0.1", self._port), 5, (source, 0))
            self._stack.enter_context(raw).sendall(data)


async def status(stream):
    """The answer's status, or None if the connection was closed instead."""
    with anyio.fail_after(20), suppress(anyio.EndOfStream, anyio.BrokenResourceError):
        return int((await stream.receive())[9:12])
    return None


def contexts():
    authority = trustme.CA()
    server, client = (
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    return server, client


@asynccontextmanager
async def listening(tls=None, **limits):
    """A listener with no gateway behind it. `/wait` answers once `release` is set."""
    site = SimpleNamespace(release=asyncio.Event(), started=0, ended=0, crowding=[])

    async def endless():
        for _ in range(4096):
            yield CHUNK
            await anyio.lowlevel.checkpoint()

    async def app(scope, receive, send):
        site.started += 1
        while (await receive()).get("more_body"):
            pass
        response = Response(b"done")
        if scope["path"] == "/wait":
            await site.release.wait()
        elif scope["path"] == "/stream":
            response = StreamingResponse(endless())
        elif scope["path"] == "/large":
            response = Response(CHUNK * 256)
        await response(scope, receive, send)
        site.ended += 1

    listener = Listener(
        ("127.0.0.1", 0),
        app,
        tls=tls,
        trusted_proxies=[PROXY],
        limits=ConnectionLimits(**{"places": PLACES, "head_s": 60, **limits}),
        on_full=site.crowding.append,
    )
    async with anyio.create_task_group() as tasks, AsyncExitStack() as stack:
        tasks.start_soon(listener.serve)
        site.connections, site.clients = listener.connections, Clients(listener.url, stack)
        yield site
        site.release.set()
        await stack.aclose()
        await until(lambda: len(site.connections) == 0 and site.started == site.ended)
        tasks.cancel_scope.cancel()


FLOODS = {
    "silent": b"",
    "slow head": b"GET / HTTP/1.1\r\nHo",
    "idle after an answer": head("GET /"),
    "unfinished body": head("POST /", length=99) + b"{",
    "pipelined": head("GET /wait") * 2,
}


@pytest.mark.parametrize("data", FLOODS.values(), ids=FLOODS)
@pytest.mark.parametrize("guest", [GUEST, FLOODER], ids=["own address", "the flooder's address"])
async def test_a_guest_is_served_before_and_during_a_flood(data, guest):
    async with listening() as site:
        waiting = await site.clients.open(guest, head("GET /wait"))
        await until(lambda: site.started)
        for _ in range(2 * PLACES):
            await site.clients.open(FLOODER, data)
        assert await status(await site.clients.open(guest, head("GET /"))) == 200
        assert site.crowding == [FLOODER] * (PLACES + 2)
        await until(lambda: len(site.connections) == PLACES)
        site.release.set()
        assert await status(waiting) == 200


@pytest.mark.parametrize(
    ("flooder", "guest", "named"),
    [
        ("203.0.113.9", "203.0.113.10", "203.0.113.9"),
        ("::ffff:203.0.113.9", "203.0.113.10", "203.0.113.9"),
        ("2001:db8::9", "2001:db8::10", "2001:db8::9"),
        ("2001:db8::{}", "2001:db8:0:1::1", "2001:db8::/64"),
        ("2001:db8:0:{}::1", "2001:db8:1::1", "2001:db8::/48"),
        ("<b>{}", "203.0.113.10", "an unknown address"),
    ],
)
async def test_behind_a_proxy_a_slow_guest_outlasts_a_flooder_and_its_prefix(flooder, guest, named):
    async with listening() as site:
        slow = [await site.clients.open(PROXY, head("POST /", guest, 2)) for _ in range(6)]
        for number in range(2 * PLACES):
            await site.clients.open(PROXY, head("POST /", flooder.format(number), 2))
        await until(lambda: len(site.crowding) == PLACES + 6)
        assert site.crowding[-1] == named
        for stream in slow:
            await stream.send(b"{}")
            assert await status(stream) == 200


async def test_a_flooder_cannot_hide_behind_forwarded_addresses_of_its_own_making():
    async with listening() as site:
        slow = await site.clients.open(GUEST, b"GET / HTTP/1.1\r\n")
        for number in range(2 * PLACES):
            await site.clients.open(FLOODER, head("POST /", f"10.{number}.0.1", 2))
        await slow.send(b"Host: x\r\n\r\n")
        assert await status(slow) == 200
        assert set(site.crowding) == {FLOODER}


async def test_long_waits_that_fill_a_listener_give_way_only_to_another_address():
    async with listening() as site:
        waits = [await site.clients.open(FLOODER, head("GET /wait")) for _ in range(PLACES)]
        await until(lambda: site.started == PLACES)
        assert await status(await site.clients.open(FLOODER)) is None
        assert await status(await site.clients.open(GUEST, head("GET /"))) == 200
        site.release.set()
        assert [await status(each) for each in waits] == [200] * (PLACES - 1) + [None]


async def test_a_burst_does_not_push_out_a_request_that_has_not_been_read_yet():
    async with listening(places=256) as site:
        site.clients.burst(FLOODER, head("GET /wait"), 1)
        site.clients.burst(FLOODER, b"", 300)
        await until(lambda: len(site.crowding) == 45)
        assert site.started == 1


def test_in_a_flood_from_everywhere_the_oldest_idle_connection_goes():
    def occupant(address, served=False):
        return SimpleNamespace(networks=networks_of(address), is_being_served=served)

    owner = [occupant("192.0.2.1", served=True) for _ in range(20)]
    flood = [occupant(f"10.{number}.0.1") for number in range(40)]
    assert choose_to_drop(owner + flood) == (flood[0], None)
    assert choose_to_drop(flood + [occupant("192.0.2.1")] * 6) == (flood[0], None)


async def test_connections_that_never_start_their_tls_handshake_give_way_too():
    server, client = contexts()
    async with listening(server) as site:
        silent = [await site.clients.open(FLOODER) for _ in range(2 * PLACES)]
        assert await status(await site.clients.open(GUEST, head("GET /"), client)) == 200
        assert [await status(each) for each in silent[: PLACES + 1]] == [None] * (PLACES + 1)


async def test_a_client_that_stalls_is_dropped_but_one_that_waits_for_its_answer_is_not():
    async with listening(head_s=0.2, stall_s=0.2) as site:
        waiting = await site.clients.open(GUEST, head("GET /wait"))
        for data in (b"", b"GET / HTTP/1.1\r\nHo", b""):
            assert await status(await site.clients.open(FLOODER, data)) is None
        site.release.set()
        assert await status(waiting) == 200


@pytest.mark.parametrize("path", ["/stream", "/large"])
@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
async def test_a_client_that_never_reads_its_answer_is_dropped(path, secure):
    server, client = contexts() if secure else (None, None)
    async with listening(server, head_s=0.3, stall_s=0.5) as site:
        await site.clients.open(FLOODER, head(f"GET {path}"), client)
        await until(lambda: site.ended == 1 and len(site.connections) == 0)
        # TLS hides what waits below it, so there the time limit on its shutdown ends the wait.
        assert site.connections.drops.unread == (0 if secure and path == "/large" else 1)


async def test_a_client_that_keeps_reading_is_not_dropped():
    async with listening(head_s=0.1, stall_s=0.5) as site:
        stream = await site.clients.open(GUEST, head("GET /stream"))
        for _ in range(15):
            await anyio.sleep(0.1)
            received = 0
            while received < 4_000_000:
                received += len(await stream.receive(1_000_000))
        assert site.connections.drops.unread == 0


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "behind a proxy"])
async def test_a_gateway_serves_guests_and_the_owner_in_a_flood_and_reports_it(tmp_path, proxied):
    http = f'{GUEST_LISTENER}trusted_proxies = ["{PROXY}"]\nrequests_per_s = 1'
    source = PROXY if proxied else FLOODER
    async with serving(tmp_path, http=http) as site, AsyncExitStack() as stack:
        guests, main = Clients(site.web.link("", guest=True), stack), Clients(site.url, stack)
        assert not [each for each in await site.host.findings() if "flooded" in each.detail]
        guests.burst(source, head("POST /guest/pass", FLOODER, 99), 300)
        main.burst(source, head("POST /sign-in", FLOODER, 99), 300)
        for clients, line in ((guests, "GET /guest"), (main, "GET /sign-in")):
            for address in (GUEST, FLOODER):
                stream = await clients.open(PROXY if proxied else address, head(line, address))
                assert await status(stream) == 200

        floods = [each for each in await site.host.findings() if "flooded" in each.detail]
        assert [(each.level, FLOODER in each.detail) for each in floods] == [("warning", True)] * 2
        metrics = (await site.admin.get("/metrics")).text
        assert "onceward_http_guest_connections 256.0" in metrics
        assert "onceward_http_guest_connections_crowded_out 46.0" in metrics

        def audited(tx):
            return tx.value(
                "SELECT count(*) FROM audit WHERE details LIKE '%TOO_MANY_CONNECTIONS%'"
            )

        await site.host.write(lambda tx: None)
        assert await site.host.read(audited) == 2


@pytest.mark.parametrize("listener", [GUEST_LISTENER, ""], ids=["two listeners", "one"])
async def test_a_flood_of_guests_requests_leaves_the_owner_free_to_sign_in(tmp_path, listener):
    async with serving(tmp_path, http=listener + "requests_per_s = 2") as site:
        guest = site.connect(url=site.web.link("", guest=True))
        answers = [await guest.post("/guest/pass", json={"secret": "wrong"}) for _ in range(60)]
        codes = {each.json()["failure_code"] for each in answers}
        assert codes == {"UNAUTHENTICATED", "TOO_MANY_GUESSES", "RATE_LIMITED"}
        assert (await site.anonymous.get("/sign-in")).status_code == 200
        assert (await site.anonymous.post("/sign-in", data={"token": "typo"})).status_code == 401
        answer = await site.anonymous.post("/sign-in", data={"token": ADMIN_TOKEN})
        assert answer.status_code == 303
