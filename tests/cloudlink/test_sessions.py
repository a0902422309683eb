"""Opening a session, keeping it, and getting another."""

import time
from itertools import pairwise

import anyio
import pytest

from onceward import ConfigError
from onceward_adapters.mqtt import BrokerSettings, connect
from tests.cloudlink.bench import LAMP, benched
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

REQUEST = "session-challenge-request"


async def detail_has(bench, words):
    async def said():
        return words in await bench.status("detail")

    await until(said)


@pytest.mark.parametrize("loss", ["restart", "forget"])
async def test_missed_heartbeats_lead_to_a_new_session(lively, loss):
    async with lively.running():
        await lively.switch()
        await lively.status_is("pending_receipts", 0)
        before = lively.gateway.sessions
        getattr(lively.cloud, f"_{loss}")()
        await lively.ready(LAMP, after=before)
        assert (await lively.switch()).stage == "provider-accepted"
        await until(lambda: lively.gateway.state(LAMP))
    assert {code for _, code in lively.cloud.refusals} == {"STALE_SESSION"}


async def test_a_broker_restart_leads_to_a_new_session(bench):
    async with bench.running():
        await bench.broker.restart()
        await bench.ready(LAMP, after=1)
        assert (await bench.switch()).stage == "provider-accepted"
    positions = [each["delivery"]["position"] for each in bench.seen("runtime-manifest-report")]
    assert sorted(set(positions)) == ["1", "2"]


async def test_a_stop_in_mid_handshake_does_not_wait_out_the_live_challenge(tmp_path):
    async with benched(tmp_path, requests_per_minute=4) as bench:
        bench.drops = lambda message: message["message_kind"] == "session-hello"
        async with bench.running(ready=None, handshake_retry_s=600):
            await until(lambda: bench.seen("session-hello"))
        bench.drops = lambda message: False
        for _ in range(2):
            async with bench.running(handshake_retry_s=600):
                pass
    first, second, third = (each["client_nonce"] for each in bench.seen(REQUEST))
    assert first == second != third


async def test_a_silent_cloud_is_asked_sparingly_and_shows_in_health_only(bench):
    times = []
    bench.drops = lambda message: not times.append(time.monotonic())
    started = time.monotonic()
    async with bench.running(ready=None, handshake_retry_s=0.05) as host:
        await until(lambda: len(times) >= 7)
        await detail_has(bench, "The Cloud does not answer")
        health = host.health()
        assert health.ready
        assert [part.ready for part in health.parts if part.name == "cloudlink"] == [False]
        assert host.gauges()["cloudlink_session_up"] == 0
    assert times[6] - started >= 6 * 0.05
    nonces = [each["client_nonce"] for each in bench.seen(REQUEST)][:7]
    assert [a == b for a, b in pairwise(nonces)] == [True, True, True, True, False, True]


async def test_sessions_that_keep_ending_stay_within_four_requests_a_window(bench):
    async with bench.running(handshake_retry_s=600):
        for number in range(1, 4):
            bench.gateway._rotate_key(bench.folder)
            await bench.reload(handshake_retry_s=600)
            await bench.ready(LAMP, after=number)
        bench.gateway._rotate_key(bench.folder)
        await bench.reload(handshake_retry_s=600)
        await bench.status_is("state", "handshaking")
        await anyio.sleep(0.1)
    assert len(bench.seen(REQUEST)) == 4


@pytest.mark.parametrize("offset_s", [-45, 3600])
async def test_the_link_works_with_a_clock_that_differs_either_way(lively, offset_s):
    lively.cloud._terms.clock_offset_ms = offset_s * 1000
    async with lively.running() as host:
        await until(lambda: len(lively.seen("heartbeat-ack")) >= 2 and lively.gateway.state(LAMP))
        offer = lively.gateway.power(LAMP, True, lifetime_ms=120_000)
        assert (await lively.run(offer)).stage == "provider-accepted"
        side = "ahead of" if offset_s < 0 else "behind"
        assert any(f"s {side} the Cloud's" in each.detail for each in await host.findings())


async def test_a_challenge_that_is_expired_or_wrongly_signed_gets_no_hello(bench):
    terms = bench.cloud._terms
    terms.clock_offset_ms = -600_000
    async with bench.running(ready=None):
        await detail_has(bench, "Check this clock")
        terms.clock_offset_ms, terms.session_signer = 0, terms.offer_signer
        await detail_has(bench, "No valid key in session_keys")
    assert not bench.seen("session-hello")


async def test_an_old_acceptance_or_challenge_opens_nothing(bench):
    async with bench.running():
        old = [bench.seen(kind)[-1] for kind in ("session-challenge", "session-accepted")]
    bench.drops = lambda message: message["message_kind"] == "session-accepted"
    async with bench.running(ready=None):
        await until(lambda: len(bench.seen("session-accepted")) > 1)
        heard = len(bench.log)
        for message in (*old, b"{"):
            bench.publish("down/session", message)
        await bench.status_is("refused", {"JSON_SYNTAX_ERROR": 1})
        bench.drops = lambda message: False
        await bench.ready(LAMP, after=1)
    later = str(bench.log[heard:])
    assert old[0]["challenge_id"] not in later
    assert old[1]["session_id"] not in later


async def test_a_retained_downlink_is_ignored(bench):
    async with connect(BrokerSettings(url=bench.broker.url)) as other:
        topic = f"aether/v1/gateways/{bench.gateway.gateway_id}/down/integration-control"
        await other.publish(topic, b"{", retain=True)
    async with bench.running():
        bench.publish("down/ack", b"\xff")
        await bench.status_is("refused", {"JSON_INVALID_UNICODE": 1})


async def test_a_trusted_connector_skips_the_challenge_but_offers_still_need_a_signature(
    tmp_path,
):
    async with benched(tmp_path, trusted_connector=True) as bench:
        async with bench.running(session_keys=None):
            bench.gateway.send(bench.gateway.power(LAMP, False), forged=True)
            assert (await bench.switch()).stage == "provider-accepted"
        async with bench.running(control=False, key_id=None, key_file=None):
            assert "message_authentication" not in bench.seen("runtime-manifest-report")[-1]
    assert not bench.seen(REQUEST)
    assert bench.home.calls == [("light.lamp", {"on": True})]


async def test_the_gateways_key_and_credential_rotate_with_receipts_waiting(bench):
    async with bench.running():
        bench.drops = lambda message: message["message_kind"] == "integration-action-receipt"
        offer = bench.gateway.power(LAMP, True)
        bench.gateway.send(offer)
        await until(lambda: bench.seen("integration-action-receipt"))
        bench.gateway._rotate_key(bench.folder)
        del bench.gateway._handshake.keys["gateway-1"]
        bench.gateway._handshake.credential_generation = 2
        await bench.reload()
        await bench.ready(LAMP, after=1)
        bench.drops = lambda message: False
        await until(lambda: offer.job_id in bench.gateway.receipts)
    first, *_, last = bench.seen("integration-action-receipt")
    assert last["message_authentication"]["key_id"] == "gateway-2"
    assert int(last["delivery"]["stream_epoch"]) > int(first["delivery"]["stream_epoch"])


async def test_withdrawing_the_key_that_opened_a_session_ends_it(bench):
    async with bench.running():
        bench.cloud._terms.session_signer = bench.cloud._terms.signer("cloud-session-2")
        await bench.reload()
        await bench.ready(LAMP, after=1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gateway_id": "gateway-1"}, "gateway_id: this is not in the right form. Give the"),
        ({"prefix": "aether/#"}, "prefix: this is not in the right form"),
        ({"key_file": None}, "set both key_id and key_file"),
        ({"key_file": "gateway.toml"}, "gateway.toml holds no key"),
        ({"offer_keys": {"cloud-2": "..."}}, "offer_keys.cloud-2: a key is 32 bytes"),
        ({"offer_keys": {"k": {"key": "A" * 43, "ends_at": "soon"}}}, "write a time"),
        ({"expose": ["light.*"]}, "like home/light.*"),
        ({"controll": True}, "Did you mean control?"),
        ({"offer_capabilities": ["mqtt.publish.v1"]}, "mqtt.publish.v1 takes a secret"),
    ],
)
async def test_a_mistake_in_the_table_is_named(bench, settings, words):
    with pytest.raises(ConfigError) as raised:
        async with bench.running(**settings):
            pass
    assert words in str(raised.value)
