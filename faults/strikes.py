"""The faults of the machine, the network and the peers.

Each strikes a household under load, and returns whether it was seen to bite: to hit the gateway as
intended. None cleans up after itself, since `Household.recover` ends them all.
"""

import time
from collections.abc import Awaitable, Callable

import anyio

from faults.configuration import PROVIDER_TIMEOUT_S
from faults.devices import PLUGS, RELAYS
from faults.household import Household
from faults.process import Crashed, until
from faults.traffic import SATELLITES, mark_of
from onceward_conformance.home.actions import ActionError
from onceward_conformance.home.household import Call
from onceward_conformance.kit.proxy import Proxy

Strike = Callable[[Household], Awaitable[bool]]

_HOUR_S = 3600
_STEPS_S = (_HOUR_S, 30 * 24 * _HOUR_S, 20 * 365 * 24 * _HOUR_S)
_FOR_GOOD = 1 << 40


async def kill_at_random(house: Household) -> bool:
    goal = house.traffic.sent + house.random.randint(1, house.batch)
    await house.load_until(lambda: house.traffic.sent >= goal)
    await anyio.sleep(house.random.uniform(0, 0.01))
    busy = house.traffic.in_flight > 0
    house.gateway.kill()
    await house.gateway.ended()
    return busy


async def kill_at_sync(house: Household, *, after: bool) -> bool:
    """Just before a commit is durable, or just after it and before anything follows from it."""
    house.machine.dials.steps_to_live = 2 * house.random.randint(0, 7) + 1 + after
    if not await house.load_until(lambda: house.gateway.status is not None):
        return False
    await house.gateway.ended()
    return True


async def kill_in_call(house: Household) -> bool:
    """The provider has acted, and the gateway dies before it hears so."""

    async def kill() -> None:
        house.gateway.kill()

    if not await _in_call(house, kill):
        return False
    await house.gateway.ended()
    return True


async def kill_at_receipt(house: Household) -> bool:
    """The receipt has left the gateway, but the Cloud never gets it."""
    house.on_receipt = house.gateway.kill
    if not await house.load_until(lambda: not house.on_receipt):
        return False
    await house.gateway.ended()
    return True


async def kill_in_recovery(house: Household) -> bool:
    """A kill that leaves jobs open, and another while the next start ends them."""
    if not await kill_in_call(house):
        return False
    house.machine.dials.steps_to_live = house.random.randint(1, 6)
    house.gateway.start()
    if await house.gateway.ready_or_ended():
        await kill_at_sync(house, after=True)
        return False
    await house.gateway.ended()
    return True


async def power_cut_at_sync(house: Household) -> bool:
    return await kill_at_sync(house, after=False) and house.machine.lose_power() > 0


async def power_cut_in_call(house: Household) -> bool:
    """The call's own record is synced, so a sound gateway may have nothing to lose."""
    if bit := await kill_in_call(house):
        house.machine.lose_power()
    return bit


async def power_cut_without_clock(house: Household) -> bool:
    """A box with no clock battery comes back in 1970."""
    if not await power_cut_in_call(house):
        return False
    house.machine.dials.clock_offset_s = 60 - int(time.time())
    house.gateway.start()
    await house.gateway.ready()
    return await _until_code(house, "CLOCK_IN_DOUBT")


async def terminate(house: Household) -> bool:
    calls = len(house.home.calls)
    busy = await house.load_until(lambda: len(house.home.calls) > calls)
    await house.gateway.stop()
    return busy


async def full_disk(house: Household) -> bool:
    before = house.machine.dials.failed_writes
    house.machine.fill_disk()
    noticed = await _until_code(house, "STORAGE_FAILED", "AUDIT_INCOMPLETE")
    await anyio.sleep(house.random.uniform(0, 1.5))
    return noticed and house.machine.dials.failed_writes > before


async def failing_sync(house: Household) -> bool:
    """It begins while a call is out, so that its outcome cannot be recorded."""
    dials, calls = house.machine.dials, len(house.home.calls)
    before = dials.failed_syncs
    await house.load_until(lambda: len(house.home.calls) > calls)
    dials.syncs_to_fail = _FOR_GOOD
    noticed = await _until_code(house, "STORAGE_FAILED", "AUDIT_INCOMPLETE")
    await anyio.sleep(house.random.uniform(0, 1.5))
    return noticed and dials.failed_syncs > before


async def one_failing_sync(house: Household) -> bool:
    dials, calls = house.machine.dials, len(house.home.calls) + house.random.randint(0, 5)
    await house.load_until(lambda: len(house.home.calls) >= calls)
    dials.syncs_to_fail = 1
    if house.traffic.untried:
        await until(lambda: not (dials.syncs_to_fail and house.traffic.untried))
    return not dials.syncs_to_fail or await house.load_until(lambda: not dials.syncs_to_fail)


async def kill_on_bad_disk(house: Household, spoil: Strike) -> bool:
    """The next start meets the same disk. It may run or decline to, but it must not crash."""
    bit = await spoil(house)
    house.gateway.kill()
    await house.gateway.ended()
    house.gateway.start()
    with anyio.move_on_after(20):
        await house.gateway.ready_or_ended()
    if house.gateway.status not in (None, 1):
        raise Crashed(f"on a bad disk, the gateway ended with status {house.gateway.status}")
    return bit


async def clock_back(house: Household) -> bool:
    house.machine.dials.clock_offset_s = -house.random.choice(_STEPS_S)
    return await _until_code(house, "CLOCK_IN_DOUBT")


async def clock_ahead(house: Household) -> bool:
    """Then the clock is put right, and the owner says so."""
    house.machine.dials.clock_offset_s = house.random.choice(_STEPS_S)
    bit = await _until_code(house, "MESSAGE_EXPIRED")
    house.machine.dials.clock_offset_s = 0
    bit &= await _clock_in_doubt(house)
    bit &= await _until_code(house, "MESSAGE_EXPIRED")
    await house.gateway.ask("clock.accept")
    if await _clock_in_doubt(house):
        raise Crashed("the clock is still in doubt after it was accepted")
    return bit


async def provider_restart(house: Household) -> bool:
    bit = await _in_call(house, anyio.sleep_forever)
    await house.home.stop()
    await anyio.sleep(house.random.uniform(0, 0.5))
    await house.home.start()
    return bit


async def provider_error(house: Household) -> bool:
    """The provider acts, and then answers with an error."""

    async def fail() -> None:
        raise ActionError("home_assistant_error", "The device did not acknowledge")

    return await _in_call(house, fail)


async def late_delivery(house: Household) -> bool:
    """A call reaches the provider after the gateway has given up on it."""
    wire = house.wires.provider
    wire.freeze()
    bit = await house.load_until(lambda: wire.held)
    await anyio.sleep(PROVIDER_TIMEOUT_S + 0.5)
    wire.thaw()
    return bit


async def cut(house: Household, name: str) -> bool:
    """Bytes are lost with the connection: either both ways, or only on the way back."""
    wire: Proxy = getattr(house.wires, name)
    wire.freeze(replies_only=house.random.random() < 0.5)
    bit = await house.load_until(lambda: wire.held)
    await anyio.sleep(house.random.uniform(0, 0.1))
    wire.cut()
    wire.thaw()
    return bit


async def unanswered_device(house: Household, name: str, *, kill: bool) -> bool:
    """A command reaches the MQTT broker or the ESPHome device, and its answer is lost."""
    wire: Proxy = getattr(house.wires, name)
    wire.freeze(replies_only=True)
    house.traffic.switch(PLUGS if name == "plugs" else RELAYS, 3)
    bit = await house.load_until(lambda: wire.held)
    if kill:
        house.gateway.kill()
        await house.gateway.ended()
    wire.cut()
    wire.thaw()
    return bit


async def device_restart(house: Household, name: str) -> bool:
    bit = await unanswered_device(house, name, kill=False)
    await house.devices.restart(name)
    return bit


async def broker_restart(house: Household) -> bool:
    """Every household loses the broker, whatever else it is going through."""
    return await _lose_session(house, house.world.broker.restart)


async def cloud_restart(house: Household) -> bool:
    return await _lose_session(house, house.world.cloud._restart)


async def _lose_session(house: Household, restart: Callable[[], object]) -> bool:
    sessions = house.cloud.sessions
    house.on_receipt = restart
    if not await house.load_until(lambda: not house.on_receipt):
        return False
    await house.cloud.ready(after=sessions)
    return True


async def _in_call(house: Household, act: Callable[[], Awaitable[object]]) -> bool:
    """Act when one of the next calls has had its effect, in place of the provider's answer."""
    left = house.random.randint(1, 8)

    async def count(call: Call) -> None:
        nonlocal left
        if call.entity_id not in SATELLITES:  # Other marks are shared by several jobs.
            return
        left -= 1
        if not left:
            house.on_call = None
            house.seen.unacknowledged.add(mark_of(call))
            await act()

    house.on_call = count
    return await house.load_until(lambda: not left)


async def _clock_in_doubt(house: Household) -> bool:
    return bool((await house.gateway.ask("health"))["clock_in_doubt"])


async def _until_code(house: Household, *codes: str) -> bool:
    def count() -> int:
        return sum(house.traffic.codes[code] for code in codes)

    before = count()
    return await house.load_until(lambda: count() > before)
