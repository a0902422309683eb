"""The public connection: its settings, its bounds and how it ends."""

import asyncio
import gc
import os
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward_adapters import mqtt
from onceward_adapters.mqtt import (
    BrokerError,
    BrokerSettings,
    NotSent,
    PublishDenied,
    connect,
    probe,
)
from onceward_adapters.mqtt.connection import (
    MAX_INBOX_MESSAGES,
    MAX_MESSAGE_BYTES,
    MAX_UNACKNOWLEDGED,
)
from onceward_adapters.mqtt.login import address
from onceward_conformance import Broker
from onceward_conformance.kit.proxy import Proxy
from tests.support.waiting import free_port, until

pytestmark = pytest.mark.anyio

CONNACK = b"\x20\x02\x00\x00"


@pytest.fixture
async def answering():
    """Start a peer that answers each connection's first packet with the next of some bytes."""
    servers = []

    async def start(*answers):
        left = list(answers)

        async def serve(reader, writer):
            start.writers.append(writer)
            with suppress(OSError, asyncio.CancelledError):
                await reader.read(1024)
                writer.write(left.pop(0))
                await reader.read()
            writer.close()

        servers.append(await asyncio.start_server(serve, "127.0.0.1", 0))
        return BrokerSettings(url=f"mqtt://127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}")

    start.writers = []
    yield start
    for server in servers:
        server.close()


def test_the_public_names_are_few():
    assert len(mqtt.__all__) == 8
    assert all(getattr(mqtt, name).__doc__ for name in mqtt.__all__)


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("mqtt://broker", ("broker", 1883, False)),
        (" MQTTS://Broker.example/ ", ("broker.example", 8883, True)),
        ("mqtt://[::1]:1884", ("::1", 1884, False)),
    ],
)
def test_a_url_works_as_people_type_it(url, expected):
    assert address(url) == expected


@pytest.mark.parametrize(
    "url",
    [
        "broker:1883",
        "tcp://broker",
        "mqtt://",
        "mqtt://a:0",
        "mqtt://a:99999",
        "mqtt://a/b",
        "mqtt://a b",
        "mqtt://a..b",
        "mqtt://user:493817@a",
        "mqtt://user:493817",
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(url):
    with pytest.raises(ValueError, match="url ") as error:
        BrokerSettings(url=url)
    assert "493817" not in str(error.value)


@given(st.sampled_from(["", "mqtt://", "mqtts://"]), st.text() | st.text("[]:/?#.a1% "))
def test_any_url_gives_an_address_or_a_plain_error(scheme, rest):
    try:
        host, port, _ = address(scheme + rest)
    except ValueError as error:
        assert str(error).startswith("url ")
    else:
        assert host
        assert 0 < port < 65536


def test_a_certificate_is_never_silently_unused(tmp_path):
    with pytest.raises(ValueError, match="mqtts://"):
        BrokerSettings(url="mqtt://a", ca_file=tmp_path / "ca.pem")
    with pytest.raises(ValueError, match="not a readable PEM"):
        BrokerSettings(url="mqtts://a", ca_file=tmp_path / "ca.pem")


async def test_messages_keep_their_order_and_a_large_one_arrives_whole():
    payloads = [b"", os.urandom(MAX_MESSAGE_BYTES), *(b"%d" % n for n in range(30))]
    async with Broker() as broker, connect(BrokerSettings(url=broker.url)) as link:
        await link.subscribe("a")
        for payload in payloads:
            link.send("a", payload)
        assert [(await anext(link)).payload for _ in payloads] == payloads


async def test_an_oversized_message_is_dropped_openly():
    drops = []
    async with (
        Broker() as broker,
        connect(BrokerSettings(url=broker.url), on_drop=drops.append) as link,
    ):
        await link.subscribe("#")
        await link.publish("large", bytes(MAX_MESSAGE_BYTES + 1))
        await until(lambda: drops)
        await link.publish("small", b"")
        assert ((await anext(link)).topic, drops, link.dropped) == ("small", ["large"], 1)


async def test_a_flood_fills_the_inbox_and_no_more(answering):
    flood = b"\x30\x04\x00\x01ax" * (MAX_INBOX_MESSAGES + 10)
    async with connect(await answering(CONNACK + flood)) as link:
        await until(lambda: link.dropped == 10)
        link.close("Enough.")
        for _ in range(MAX_INBOX_MESSAGES):
            await anext(link)
        with pytest.raises(BrokerError, match="Enough"):
            await anext(link)


async def test_a_broker_that_acknowledges_nothing_cannot_fill_memory(answering):
    async with connect(await answering(CONNACK)) as link:
        for _ in range(MAX_UNACKNOWLEDGED):
            link.send("a", b"")
        waiting = asyncio.ensure_future(link.publish("a", b""))
        with pytest.raises(NotSent):
            link.send("a", b"")
        await asyncio.sleep(0)
        link.close()
        with pytest.raises(NotSent):
            await waiting


async def test_a_cut_leaves_a_publish_in_doubt_and_the_next_one_unsent():
    async with Broker() as broker, Proxy(broker.port) as proxy:
        async with connect(BrokerSettings(url=f"mqtt://127.0.0.1:{proxy.port}")) as link:
            proxy.freeze()
            waiting = asyncio.ensure_future(link.publish("a", b""))
            await until(lambda: proxy.held)
            proxy.cut()
            with pytest.raises(BrokerError) as error:
                await waiting
            assert type(error.value) is BrokerError
            with pytest.raises(NotSent):
                await link.publish("a", b"")
        assert proxy.connections == 1


async def test_what_was_sent_has_left_before_a_close_that_resets_the_link(answering):
    async with connect(await answering(CONNACK), version="3.1.1") as link:
        with answering.writers[0].get_extra_info("socket").dup() as peer:
            peer.send(b"\xd0\x00")  # Closing a socket with unread bytes discards its unsent ones.
            link.send("topic", b"last words")
            link.close()
            peer.settimeout(5)
            assert b"last words" in peer.recv(1024)


async def test_only_best_falls_back_to_the_older_protocol(answering):
    settings = await answering(b"\x20\x02\x00\x01", b"\x20\x02\x00\x01", CONNACK)
    with pytest.raises(BrokerError, match="does not speak MQTT 5"):
        async with connect(settings, version="5"):
            pass
    async with connect(settings, version="best") as link:
        assert link.version == "3.1.1"


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (b"\x20\x02\x00\x05", "refused the connection: Not authorized"),
        (b"\x20\x01\x00", "hung up|does not speak MQTT"),
        (b"\xf0\x00", "hung up|does not speak MQTT"),
    ],
)
async def test_a_failed_handshake_says_why(answering, answer, words):
    with pytest.raises(BrokerError, match=words):
        async with connect(await answering(answer)):
            pass


async def test_the_doctor_says_what_to_do_about_an_absent_broker():
    (finding,) = await probe(BrokerSettings(url=f"mqtt://127.0.0.1:{free_port()}"), "plugs")
    assert (finding.level, finding.subject) == ("error", "plugs")
    assert finding.advice == "Check the url, and that the broker runs."


async def test_a_denied_subscription_names_its_topic(answering):
    async with connect(await answering(CONNACK)) as link:
        subscribing = asyncio.ensure_future(link.subscribe("a", "b"))
        await asyncio.sleep(0)
        answering.writers[0].write(b"\x90\x04\x00\x01\x01\x80")
        with pytest.raises(BrokerError, match="denies a subscription to b"):
            await subscribing


@pytest.mark.parametrize("turns", range(4))
async def test_a_connection_that_is_given_up_half_made_is_not_left_open(turns):
    closed = []

    async def serve(reader, writer):
        with suppress(OSError):
            await reader.read()
        closed.append(writer)
        writer.close()

    async def hold(settings):
        async with connect(settings):
            pytest.fail("The peer never answers.")

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"mqtt://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        connecting = asyncio.ensure_future(hold(BrokerSettings(url=url)))
        await asyncio.sleep(0)
        await asyncio.to_thread(int)  # Threads start in order, so the one that dials has begun.
        for _ in range(turns):
            await asyncio.sleep(0)
        connecting.cancel()
        await asyncio.wait([connecting])
        await until(lambda: closed)


async def test_a_message_that_cannot_be_sent_takes_no_place_from_others(answering):
    one_at_a_time = b"\x20\x06\x00\x00\x03\x21\x00\x01"
    async with connect(await answering(one_at_a_time), version="5") as link:
        with pytest.raises(ValueError, match="wildcard"):
            await link.publish("#", b"")
        link.send("a", b"")
        with pytest.raises(NotSent, match="acknowledge 1 "):
            link.send("a", b"")


async def test_a_denial_reaches_only_the_publish_that_it_answers(answering):
    async with connect(await answering(b"\x20\x03\x00\x00\x00"), version="5") as link:
        first, second = (asyncio.ensure_future(link.publish(topic, b"")) for topic in "ab")
        await asyncio.sleep(0)
        answering.writers[0].write(b"\x40\x03\x00\x02\x87" + b"\x40\x02\x00\x01" + b"\xe0\x00")
        await first
        with pytest.raises(PublishDenied, match="Not authorized"):
            await second


@pytest.mark.parametrize("garbage", [b"\xf0\x00", b"\x30\x03\x00\x01\xff"])
async def test_a_packet_that_cannot_be_read_ends_the_connection(answering, garbage):
    async with connect(await answering(CONNACK)) as link:
        answering.writers[0].write(garbage)
        with pytest.raises(BrokerError, match=r"lost|does not speak MQTT"):
            await link.publish("a", b"")
        await until(answering.writers[0].is_closing)


@pytest.mark.parametrize("turns", range(4, 12))
async def test_the_embedded_broker_may_stop_in_mid_publish(turns):
    loop, reported = asyncio.get_running_loop(), []
    usual = loop.get_exception_handler()
    loop.set_exception_handler(lambda _, context: reported.append(context["exception"]))
    async with Broker() as broker:
        settings = BrokerSettings(url=broker.url)
        async with connect(settings) as sender, connect(settings) as listener:
            await listener.subscribe("news")
            for _ in range(3):
                sender.send("news", b"")
            for _ in range(turns):
                await asyncio.sleep(0)
    del broker
    gc.collect()
    loop.call_exception_handler({"exception": (other := KeyError())})
    loop.set_exception_handler(usual)
    assert reported == [other]
