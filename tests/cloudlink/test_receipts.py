"""The outbox: nothing is lost, nothing blocks for good, and nothing grows without bound."""

import shutil
from collections import deque
from contextlib import AsyncExitStack
from functools import partial

import pytest

from onceward_plugins.cloudlink.stream import WINDOW, Stream
from onceward_plugins.cloudlink.wire.envelope import Delivery
from tests.cloudlink.bench import LAMP, command
from tests.support.waiting import until
from tests.support.web import Site, write_config

pytestmark = pytest.mark.anyio

RECEIPT = "integration-action-receipt"


def dropping(*kinds):
    return lambda message: message["message_kind"] in kinds


def send(bench, count):
    sent = [bench.gateway.power(LAMP, True) for _ in range(count)]
    for offer in sent:
        bench.gateway.send(offer)
    return sent


def commits(bench):
    """How many commits the write-ahead log holds: their last frames state the database's size."""
    log = next((bench.folder / "data").glob("*-wal")).read_bytes()
    frames = range(32, len(log), int.from_bytes(log[8:12]) + 24)
    return sum(any(log[at + 4 : at + 8]) and log[at + 8 : at + 16] == log[16:24] for at in frames)


async def test_receipts_outlast_a_restart_and_keep_their_place(bench):
    bench.drops = dropping(RECEIPT)
    async with bench.running() as host:
        sent = send(bench, 3)
        await bench.status_is("pending_receipts", 3)
        await until(lambda: host.gauges()["cloudlink_oldest_unacknowledged_receipt_seconds"] > 0)
    bench.drops = dropping()
    async with bench.running():
        await bench.status_is("pending_receipts", 0)
    assert bench.gateway.receipts.keys() == {offer.job_id for offer in sent}
    assert len({(str(each["delivery"]), each["sent_at_ms"]) for each in bench.seen(RECEIPT)}) == 3


async def test_only_a_matching_acknowledgement_settles_a_receipt(bench):
    async with bench.running():
        bench.drops = dropping("durable-ack")
        await bench.switch()
        ack = next(each for each in bench.seen("durable-ack") if "receipts" in each["stream_id"])
        for wrong in (
            {"session_epoch": "9"},
            {"stream_epoch": "9"},
            {"digest": "sha256:" + "0" * 64},
            {"batch_id": "other"},
            {"acknowledged_position": "2"},
        ):
            bench.publish("down/ack", {**ack, **wrong})
        codes = ("DIGEST_MISMATCH", "BATCH_ID_MISMATCH", "ACK_PREFIX_GAP")
        await bench.status_is("refused", dict.fromkeys(codes, 1))
        assert await bench.status("pending_receipts") == 1
        bench.publish("down/ack", ack)
        await bench.status_is("pending_receipts", 0)


async def test_a_replay_request_is_answered_at_once(bench):
    bench.drops = dropping(RECEIPT)
    async with bench.running(resend_s=600):
        send(bench, 2)
        await until(lambda: len(bench.seen(RECEIPT)) == 2)
        last = bench.seen(RECEIPT)[-1]
        request = {
            **bench.gateway._handshake.binding.members(),
            **{name: last[name] for name in ("protocol", "protocol_version")},
            **{name: last["delivery"][name] for name in ("stream_id", "stream_epoch")},
            "schema": "aether.cloudlink.replay-request.v1",
            "message_kind": "replay-request",
            "from_position": "2",
            "requested_at_ms": "1",
        }
        bench.publish("down/replay", request)
        await until(lambda: bench.seen(RECEIPT)[2:] == [last])
        bench.drops = dropping()


async def test_a_receipt_that_blocks_its_stream_is_set_aside_and_the_rest_go_on(lively):
    gateway = lively.gateway
    async with lively.running(resend_s=0.02) as host:
        blocker, *rest = send(lively, 3)
        gateway._discard(blocker)
        await until(lambda: gateway.receipts.keys() == {offer.job_id for offer in rest})
        assert (await lively.switch()).stage == "provider-accepted"
        await lively.status_is("pending_receipts", 0)
        assert any("set aside" in each.detail for each in await host.findings())
    async with lively.running(resend_s=0.02) as host:
        (shown,) = await host.ask("cloudlink.receipts", list)
        assert (shown["job_id"], shown["state"]) == (blocker.job_id, "set-aside")
        assert await host.ask("cloudlink.retry", int, job_id=blocker.job_id, by="owner") == 1
        await lively.status_is("set_aside_receipts", 1)
        assert await host.ask("cloudlink.dismiss", int, job_id=None, by="owner") == 1
        assert await host.ask("cloudlink.receipts", list) == []
        assert (await host.history.receipt(f"cloud:{blocker.job_id}")).stage == "provider-accepted"
    assert len(lively.home.calls) == 4


async def test_set_aside_receipts_are_retried_and_dismissed_from_the_overview(lively):
    lively.adapters = write_config(lively.folder).read_text().partition("\n")[2]
    async with lively.running(resend_s=0.02) as host, AsyncExitStack() as stack:
        site = Site(host, None, stack)
        lively.gateway._discard(*send(lively, 1))
        viewer = await site.client("viewer")
        for action, done in (("retry", "retried"), ("dismiss", "dismissed")):
            await lively.status_is("set_aside_receipts", 1)
            assert f'value="{action}"' in (await site.admin.get("/")).text
            form = {"action": action}
            assert (await viewer.post("/cloud/set-aside", data=form)).status_code == 403
            await site.admin.post("/cloud/set-aside", data=form)
            (entry,) = await host.history.entries("changes", kinds=[f"cloudlink.receipt_{done}"])
            assert entry.details["by"] == "api:admin"
        assert await host.ask("cloudlink.receipts", list) == []
    assert len(lively.home.calls) == 1


async def test_a_set_aside_receipt_arrives_by_itself_once_the_cloud_recovers(lively):
    lively.drops = dropping(RECEIPT)
    async with lively.running(resend_s=0.02):
        (offer,) = send(lively, 1)
        await lively.status_is("set_aside_receipts", 1)
        lively.drops = dropping()
        await lively.status_is("set_aside_receipts", 0)
    assert offer.job_id in lively.gateway.receipts


async def test_a_cloud_that_works_off_a_backlog_is_not_taken_to_refuse(lively):
    """It answers heartbeats all along, but only those sent before the receipts."""
    record, backlog, beats = lively.cloud.relay, deque(), []

    def fall_two_heartbeats_behind(topic, payload, carry):
        if "/down/" in topic:
            record(topic, payload, carry)
            return
        if topic.endswith("/session"):
            beats.clear()
        elif topic.endswith("/heartbeat"):
            beats.append(payload)
        backlog.append((topic.endswith("/heartbeat"), partial(record, topic, payload, carry)))
        # By steps, since two unanswered in a row would end the session.
        behind = min((len(beats) + 1) // 2, 2)
        while backlog and (not beats or sum(is_beat for is_beat, _ in backlog) > behind):
            backlog.popleft()[1]()

    async with lively.running(resend_s=0.01):
        await until(lambda: lively.gateway.state(LAMP))
        lively.cloud.relay = fall_two_heartbeats_behind
        await until(lambda: len(beats) > 3)
        sent = send(lively, 3)
        await until(lambda: lively.gateway.receipts.keys() == {offer.job_id for offer in sent})
        await lively.status_is("pending_receipts", 0)
        assert await lively.status("set_aside_receipts") == 0
        assert len({str(each["delivery"]) for each in lively.seen(RECEIPT)}) == 3
        # The Cloud catches up. This offer follows its burst of answers, so none is left in flight.
        lively.cloud.relay = record
        for _, carry in backlog:
            carry()
        assert (await lively.switch()).stage == "provider-accepted"


def test_an_outage_is_met_with_backoff_and_never_taken_for_a_refusal():
    sends, blocks = [], []
    stream = Stream(lambda each: sends.append((now, each)), 2, print, lambda: blocks.append(now))
    now = 0
    for position in range(1, WINDOW + 50):
        names = dict.fromkeys(("kind", "stream_id", "batch_id", "digest", "payload"), "")
        stream.push(Delivery(**names, epoch=1, position=position, sent_at_ms=0))
    for now in range(300):
        stream.tick(now, reached_s=1)
    assert [at for at, each in sends if each.position == 1] == [0, 2, 6, 14, 30, 62, 126, 190, 254]
    assert max(each.position for _, each in sends) == WINDOW
    assert not blocks
    stream.tick(now := 320, reached_s=310)
    assert (sends[-1][0], blocks) == (320, [])
    stream.tick(now := 390, reached_s=315)
    assert (sends[-1][0], blocks) == (390, [])
    stream.tick(now := 460, reached_s=340)
    assert blocks == [460]


async def test_control_is_withdrawn_only_after_its_receipts_have_drained(bench):
    bench.drops = dropping(RECEIPT)
    async with bench.running():
        (offer,) = send(bench, 1)
        await bench.status_is("pending_receipts", 1)
    bench.drops = dropping()
    async with bench.running(control=False):
        await until(lambda: len(bench.gateway._records.manifest.protocols) == 1)
    assert offer.job_id in bench.gateway.receipts


async def test_a_gateway_that_lost_its_disk_reuses_no_epoch_or_generation(bench):
    for _ in range(2):
        async with bench.running():
            assert (await bench.switch()).stage == "provider-accepted"
            await until(lambda: bench.gateway.state(LAMP))
        shutil.rmtree(bench.folder / "data")
    assert not bench.cloud.refusals


async def test_after_a_restore_an_older_offer_does_not_run_again(bench):
    backup = bench.folder / "backup", "-c", bench.config
    async with bench.running():
        await bench.switch()
        assert (await command("backup", *backup)).exit_code == 0
        await bench.reload(expose=["home/*"])
        await bench.ready("home/switch.plug")
        forgotten = bench.gateway.power(LAMP, False)
        await bench.run(forgotten)
    assert (await command("restore", *backup)).exit_code == 0
    async with bench.running() as host:
        forgotten._issued_at_ms = bench.cloud._terms.now_ms()
        bench.gateway.send(forgotten)
        await until(lambda: host.history.entries("refusals", mentioning="PREDATES_RESTORE"))
        assert (await bench.switch()).stage == "provider-accepted"
    assert [data["on"] for _, data in bench.home.calls] == [True, False, True]
    assert not bench.cloud.refusals


async def test_a_restore_reuses_no_epoch_although_the_clock_was_once_ahead(bench):
    backup, ahead_ms = (bench.folder / "backup", "-c", bench.config), 86_400_000

    def clock():
        return bench.cloud._terms.now_ms() + ahead_ms

    async with bench.running(ready=None, clock=clock) as host:
        ahead_ms = 0
        await host.ask("clock.accept", int)
        await bench.ready(LAMP)
        await bench.switch()
    assert (await command("backup", *backup)).exit_code == 0
    for _ in range(2):
        async with bench.running():
            assert (await bench.switch()).stage == "provider-accepted"
        assert (await command("restore", *backup)).exit_code == 0
    async with bench.running():
        await bench.switch()
    assert len({each["delivery"]["stream_epoch"] for each in bench.seen(RECEIPT)}) == 4
    assert not bench.cloud.refusals


async def test_a_job_takes_two_commits_and_an_idle_link_none(lively):
    async with lively.running():
        await until(lambda: lively.gateway.state(LAMP))
        sessions, before = lively.gateway.sessions, commits(lively)
        for on in (True, False) * 3:
            lively.home.host.observe("light.lamp", lively.observation(on))
            await until(lambda on=on: lively.gateway.state(LAMP) == {"is_on": on})
        await until(lambda: len(lively.seen("heartbeat-ack")) >= 3)
        # A loaded machine can lose a session, and opening one is a write.
        assert commits(lively) - before <= lively.gateway.sessions - sessions
        for _ in range(5):
            await lively.switch()
            await lively.status_is("pending_receipts", 0)
        assert 10 <= commits(lively) - before <= 11 + lively.gateway.sessions - sessions


async def test_receipts_of_jobs_that_the_cloud_forgot_do_not_delay_new_ones(lively):
    async with lively.running(resend_s=0.02):
        await lively.switch()
        lively.drops = dropping(RECEIPT)
        send(lively, 2)
        await until(lambda: len(lively.home.calls) == 3)
        before = lively.gateway.sessions
        lively.cloud._forget()
        lively.drops = dropping()
        await lively.ready(LAMP, after=before)
        assert (await lively.switch()).stage == "provider-accepted"
        await lively.status_is("pending_receipts", 0)
        assert await lively.status("set_aside_receipts") >= 2
