"""From an offer to its receipt. Effects are counted at the provider."""

import copy
import time

import anyio
import pytest

from onceward import Outcome
from onceward_plugins.cloudlink.wire.signing import Signer
from tests.cloudlink.bench import LAMP, switchable
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

CONTROL = "down/integration-control"
ON = ("light.lamp", {"on": True})


def signed(bench, offer, signer=None, **changes):
    binding = bench.gateway._handshake.binding._replace(**changes)
    return offer._signed(binding, signer or bench.cloud._terms.offer_signer)


def stall(home):
    """Hold every call at the provider until the event is set."""
    release = anyio.Event()

    async def answer(*_):
        await release.wait()
        return Outcome.accepted()

    home.answer = answer
    return release


async def test_an_offer_acts_once_through_repeats_a_restart_and_a_conflict(bench):
    gateway = bench.gateway
    async with bench.running() as host:
        offer = gateway.power(LAMP, True)
        gateway.send(offer)
        receipt = await bench.run(offer)
        assert (receipt.stage, receipt.physical_outcome) == ("provider-accepted", "unknown")
        stored = await host.history.receipt(f"cloud:{offer.job_id}")
        assert stored.caller == "cloud:user-homeowner"
        assert stored.evidence_digest == receipt.evidence_digest
        await until(lambda: len(bench.seen("integration-action-receipt")) >= 2)
    async with bench.running() as host:
        before = len(bench.seen("integration-action-receipt"))
        offer._issued_at_ms += 1
        gateway.send(offer)
        await until(lambda: len(bench.seen("integration-action-receipt")) > before)
        gateway.send(gateway.power(LAMP, False, job_id=offer.job_id))

        async def audited():
            entries = await host.history.entries("refusals", mentioning="DIGEST_CONFLICT")
            return len(entries) == 1

        await until(audited)
    first, *repeats = bench.seen("integration-action-receipt")
    for name in ("delivery", "payload", "sent_at_ms"):
        assert all(each[name] == first[name] for each in repeats)
    assert bench.home.calls == [ON]
    assert not bench.cloud.refusals


async def test_what_is_not_provably_the_clouds_gets_no_answer_and_claims_no_id(bench):
    async with bench.running():
        offer = bench.gateway.power(LAMP, False)
        good, terms = signed(bench, offer), bench.cloud._terms
        tampered = copy.deepcopy(good)
        tampered["intent"]["arguments"]["value"] = True
        misnamed = {**good, "intent_digest": "sha256:" + "0" * 64}
        del misnamed["cloud_authentication"]
        misnamed["cloud_authentication"] = terms.offer_signer.sign(misnamed)
        for message in (
            signed(bench, offer, Signer(terms.offer_signer.key_id, bytes(32))),
            signed(bench, offer, terms.session_signer),
            tampered,
            signed(bench, offer, session_epoch=9),
            signed(bench, offer, credential_generation=9),
            signed(bench, offer, session_id=offer.job_id),
            signed(bench, offer, gateway_id=offer.job_id),
            misnamed,
            {**good, "service": "restart"},
            b"\xff",
            b"{",
            b" " * 300_000,
        ):
            bench.publish(CONTROL, message)
        bench.publish("down/ack", good)
        await bench.status_is(
            "refused",
            {
                "AUTHENTICATION_INVALID": 3,
                "STALE_SESSION": 4,
                "DIGEST_MISMATCH": 1,
                "UNKNOWN_FIELD": 1,
                "JSON_INVALID_UNICODE": 1,
                "JSON_SYNTAX_ERROR": 1,
                "FIELD_BOUND": 1,
                "TOPIC_MISMATCH": 1,
            },
        )
        assert not bench.seen("integration-action-receipt")
        receipt = await bench.run(bench.gateway.power(LAMP, True, job_id=offer.job_id))
    assert (receipt.stage, bench.home.calls) == ("provider-accepted", [ON])


async def test_each_check_of_a_signed_offer_refuses_with_its_own_code(bench):
    bench.home.targets += [switchable("lock.door"), target("light.dumb"), switchable("fan.hidden")]
    exposed = ["home/light.*", "home/switch.plug", "home/lock.door"]
    async with bench.running(expose=exposed, max_confirmation_age_s=300):

        def offer(name=LAMP, part="target", changes=(), **options):
            made = bench.gateway.power(name, True, **options)
            made._intent[part].update(changes)
            return made

        generation = int(offer()._intent["target"]["snapshot_generation"])
        for code, refused in (
            ("MESSAGE_EXPIRED", offer(age_ms=60_000)),
            ("INVALID_EXPIRY_WINDOW", offer(lifetime_ms=-1)),
            ("INVALID_EXPIRY_WINDOW", offer(age_ms=-600_000)),
            ("OFFER_LIFETIME_EXCEEDED", offer(lifetime_ms=3_600_001)),
            ("OFFER_LIFETIME_EXCEEDED", offer(lifetime_ms=2**63)),
            ("CONFIRMATION_EXPIRED", offer(age_ms=301_000, lifetime_ms=900_000)),
            ("CONFIRMATION_INVALID", offer(part="confirmation", changes={"subject_id": "other"})),
            (
                "CONFIRMATION_INVALID",
                offer(part="confirmation", changes={"confirmed_at_ms": str(2**64 - 1)}),
            ),
            ("REFERENCE_NOT_FOUND", offer(changes={"integration_id": "garage"})),
            ("REFERENCE_NOT_FOUND", offer(changes={"entity_id": "fan.hidden-id"})),
            ("REFERENCE_NOT_FOUND", offer("home/light.dumb")),
            ("REFERENCE_NOT_FOUND", offer(changes={"snapshot_generation": str(generation + 1)})),
            ("TOPOLOGY_GENERATION_STALE", offer(changes={"snapshot_generation": "1"})),
            ("CAPABILITY_DENIED", offer("home/lock.door")),
            ("CAPABILITY_DENIED", offer("home/switch.plug")),
            ("CAPABILITY_DENIED", offer(subject="a-guest")),
        ):
            assert await bench.code(refused) == code
    assert not bench.home.calls


async def test_control_is_off_by_default_and_is_then_neither_declared_nor_obeyed(bench):
    async with bench.running(control=None):
        assert bench.gateway._records.manifest.protocols == [
            "aether.cloudlink.integration.v1alpha1"
        ]
        bench.publish(CONTROL, signed(bench, bench.gateway.power(LAMP, True)))
        await bench.status_is("refused", {"CAPABILITY_DENIED": 1})
    assert not bench.home.calls


async def test_a_pause_stops_a_job_that_already_waits_and_survives_a_restart(bench):
    release = stall(bench.home)
    async with bench.running() as host:
        first, second = (bench.gateway.power(LAMP, on) for on in (True, False))
        bench.gateway.send(first)
        bench.gateway.send(second)
        await until(lambda: host.history.receipt(f"cloud:{second.job_id}"))
        await until(lambda: bench.home.calls)
        await host.ask("cloudlink.pause", dict, paused=True, by="api:admin")
        release.set()
        assert await bench.code(second) == "CONTROL_PAUSED"
    async with bench.running() as host:
        assert await bench.status("paused_by") == "api:admin"
        assert await bench.code(bench.gateway.power(LAMP, False)) == "CONTROL_PAUSED"
        await host.ask("cloudlink.pause", dict, paused=False, by="api:admin")
        assert (await bench.switch()).stage == "provider-accepted"
        kinds = ["cloudlink.resumed", "cloudlink.paused"]
        assert [each.kind for each in await host.history.entries("changes", kinds=kinds)] == kinds
    assert bench.home.calls == [ON, ON]


async def test_the_generation_is_checked_again_just_before_sending(bench):
    release = stall(bench.home)
    async with bench.running(expose=["home/*"]) as host:
        first, second = (bench.gateway.power(LAMP, on) for on in (True, False))
        bench.gateway.send(first)
        bench.gateway.send(second)
        await until(lambda: host.history.receipt(f"cloud:{second.job_id}"))
        await until(lambda: bench.home.calls)
        bench.home.host.set_topology([*bench.home.targets, switchable("fan.new")])
        release.set()
        assert await bench.code(second) == "TOPOLOGY_GENERATION_STALE"
    assert bench.home.calls == [ON]


@pytest.mark.parametrize("outcome", [Outcome.rejected("no"), Outcome.unknown("cut off")])
async def test_a_providers_failure_is_reported_as_it_was(bench, outcome):
    async def answer(*_):
        return outcome

    bench.home.answer = answer
    async with bench.running():
        receipt = await bench.switch()
    assert (receipt.stage, receipt.failure_code) == (outcome.stage, outcome.failure_code)


async def test_an_expired_offer_is_not_revived_by_a_clock_that_is_behind(bench):
    def behind():
        return time.time_ns() // 1_000_000 - 3_600_000

    async with bench.running(clock=behind):
        assert await bench.code(bench.gateway.power(LAMP, True, age_ms=61_000)) == "MESSAGE_EXPIRED"
        assert (await bench.switch()).stage == "provider-accepted"


async def test_offer_keys_are_added_revoked_and_timed_without_a_restart(bench):
    terms = bench.cloud._terms
    old, new, ended, early = terms.offer_signer, *map(terms.signer, ("new", "ended", "early"))
    async with bench.running():
        await bench.reload(
            offer_keys={
                "new": {"key": new.public_key, "starts_at": "2020-01-01", "ends_at": "2999-01-01"},
                "ended": {"key": ended.public_key, "ends_at": "2020-01-01"},
                "early": {"key": early.public_key, "starts_at": "2999-01-01"},
            }
        )
        for terms.offer_signer in (old, ended, early, new):
            offer = bench.gateway.power(LAMP, True)
            bench.gateway.send(offer)
        await until(lambda: offer.job_id in bench.gateway.receipts)
        assert await bench.status("refused") == {"AUTHENTICATION_INVALID": 3}
    assert (bench.home.calls, bench.gateway.sessions) == ([ON], 1)


async def test_an_offer_under_a_grant_that_asks_acts_only_as_a_new_offer_after_a_yes(bench):
    async with bench.running() as host:
        config = bench.config.read_text()
        bench.config.write_text(config.replace("[[grants]]\n", "[[grants]]\nask = true\n"))
        await host.ask("reload", type(None))
        assert await bench.code(bench.gateway.power(LAMP, True)) == "CONSENT_REQUIRED"
        (asked,) = await host.consents.all("cloud:user-homeowner")
        await host.consents.decide(asked.id, allow=True, by="api:admin")
        assert bench.home.calls == []
        assert (await bench.run(bench.gateway.power(LAMP, True))).stage == "provider-accepted"
        assert await bench.code(bench.gateway.power(LAMP, True)) == "CONSENT_REQUIRED"
    assert bench.home.calls == [ON]
