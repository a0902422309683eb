"""For each check of the lock kit, the example with one fault that must fail it."""

import logging
from functools import partial
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from onceward import Refusal, hookimpl
from onceward_capabilities.locks import code_capabilities
from onceward_conformance import LockKit
from tests.support.zigbee import example, stand_in

Adapter, Kind, Fake = example.Zigbee2Mqtt, example.ZigbeeLocks, stand_in.FakeZigbee2Mqtt


class ClaimsEveryLock(Kind):
    async def fits(self, lock):
        return True


class PromisesDigits(Kind):
    shows_digits = True


class Caches(Kind):
    seen = None

    async def read(self, *question):
        self.seen = self.seen or await super().read(*question)
        return self.seen


class TakesAnyCodeForOurs(Kind):
    async def read(self, *question):
        return {"masked": "match"}.get(seen := await super().read(*question), seen)


class TakesDisabledForEmpty(Kind):
    async def read(self, *question):
        return {"inactive": "empty"}.get(seen := await super().read(*question), seen)


class TakesSilenceForEmpty(Kind):
    async def read(self, *question):
        try:
            return await super().read(*question)
        except Refusal:
            return "empty"


class SendsANumber(Adapter):
    async def publish(self, lock, verb, code):
        digits = code.get("pin_code")
        await super().publish(lock, verb, code | {"pin_code": digits and int(digits)})


class NeverClears(Adapter):
    async def publish(self, lock, verb, code):
        if verb == "get" or code["pin_code"]:
            await super().publish(lock, verb, code)


class LogsTheCode(Adapter):
    async def invoke(self, target, operation):
        logging.getLogger("zigbee").info("Sending %s", operation.data)
        return await super().invoke(target, operation)


class StoresTheCode(Adapter):
    async def invoke(self, target, operation):
        await self.host.write(lambda tx: tx.remember("zigbee2mqtt.sent", operation.data))
        return await super().invoke(target, operation)


class CountsFromZero(Adapter):
    def pass_on(self, lock, report):
        super().pass_on(lock, replace(report, action_user=(report.action_user or 0) + 1))


class MissesTheKeypad(Adapter):
    def pass_on(self, lock, report):
        super().pass_on(lock, replace(report, action=None))


# The example is right for the real lock. These locks ask more of it than it does.
class KeepsUsers(Fake):
    made = frozenset()

    def users(self):
        return {*self.pins, *self.made}

    def set(self, user, code):
        self.made |= {user}
        super().set(user, code)


class HasAnIndexForAll(Fake):
    slots = 2**16

    def set(self, user, code):
        if user == 65_534:
            self.pins.clear()


UNBOUNDED = code_capabilities(
    Kind.set_code, Kind.clear_code, title="Any", check_target=example.only_zigbee
)


def kit(kind=Kind, adapter=Adapter, lock=Fake, capabilities=None):
    class Faulty(adapter):
        def __init__(self, host, settings):
            super().__init__(SimpleNamespace(contribute=id), settings)
            self.host = host
            host.contribute(kind(self))

    hooks = {"register_adapter": hookimpl(lambda: Faulty)}
    if capabilities:
        hooks["register_capabilities"] = hookimpl(lambda: capabilities)
    return LockKit(
        {"zigbee2mqtt": SimpleNamespace(**vars(example) | hooks)},
        peer=partial(stand_in.zigbee2mqtt, fake=lock),
        config=stand_in.config,
        lock="zigbee/front",
    )


FAULTS = [
    ("own_locks", {"kind": ClaimsEveryLock}, "another adapter"),
    ("round_trip", {"adapter": SendsANumber}, "exact digits"),
    ("round_trip", {"adapter": NeverClears}, "Clear the one slot"),
    ("round_trip", {"kind": PromisesDigits}, "not `match`"),
    ("round_trip", {"lock": KeepsUsers}, "left its user"),
    ("others_code", {"kind": Caches}, "reads `empty`"),
    ("others_code", {"kind": TakesAnyCodeForOurs}, "reads `match`"),
    ("disabled_code", {"kind": TakesDisabledForEmpty}, "reads `empty`"),
    ("every_slot", {"lock": HasAnIndexForAll, "capabilities": UNBOUNDED}, "every code"),
    ("duplicate", {"lock": KeepsUsers}, "left a user"),
    ("silent", {"kind": TakesSilenceForEmpty}, "silent lock reads"),
    ("keypad", {"adapter": CountsFromZero}, "'front', 4"),
    ("keypad", {"adapter": MissesTheKeypad}, r"slot set\(\)"),
    ("secret", {"adapter": LogsTheCode}, "in the log"),
    ("secret", {"adapter": StoresTheCode}, r"is in \w+\.db"),
]


@pytest.mark.parametrize(("check", "fault", "saying"), FAULTS)
def test_the_kit_finds_the_fault(check, fault, saying):
    with pytest.raises(AssertionError, match=saying):
        kit(**fault).checks[check]()


def test_every_check_is_shown_to_fail():
    assert {check for check, _, _ in FAULTS} == kit().checks.keys()


def test_the_example_never_reaches_an_index_for_all():
    kit(lock=HasAnIndexForAll).checks["every_slot"]()
