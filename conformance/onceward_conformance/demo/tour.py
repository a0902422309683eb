"""The demo's tour: a series of good and bad offers, and a crash.

Each line is a real receipt or refusal, beside the home's own count of calls.
"""

from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

import anyio
import anyio.to_thread

from onceward import ask
from onceward_conformance.demo.running import FAN, LAMP, PLUG, RunningDemo


class Scene(NamedTuple):
    """One line of the tour, and whether the gateway did what it promises."""

    offer: str
    answer: str
    calls: int
    as_promised: bool


async def tour(demo: RunningDemo) -> AsyncIterator[Scene]:
    cloud, home = demo.cloud, demo.home
    counted = 0

    def scene(offer: str, answer: str, promised: str, promised_calls: int) -> Scene:
        nonlocal counted
        calls, counted = home.count() - counted, home.count()
        return Scene(offer, answer, calls, answer.startswith(promised) and calls == promised_calls)

    lamp = cloud.power(LAMP, True)
    answer = f"{_told(await cloud.run(lamp))}; the lamp is {home.state('light.lamp')}"
    yield scene("Signed: turn the lamp on", answer, "provider-accepted; the lamp is on", 1)

    repeats = cloud._repeats
    cloud.send(lamp)
    await _until(lambda: cloud._repeats > repeats)
    answer = f"{_told(await cloud.receipt(lamp))}, the stored receipt"
    yield scene("The same offer, replayed", answer, "provider-accepted", 0)

    cloud.send(cloud.power(LAMP, False), forged=True)
    while not (refused := await _refusal_codes(demo)):
        await anyio.sleep(0.02)
    yield scene("Forged", f"refused {refused}, no receipt", "refused AUTHENTICATION_INVALID", 0)

    answer = _told(await cloud.run(cloud.power(LAMP, False, age_ms=120_000)))
    yield scene("Expired", answer, "edge-rejected MESSAGE_EXPIRED", 0)

    answer = _told(await cloud.run(cloud.power(PLUG, True)))
    yield scene("Signed, but with no local grant", answer, "edge-rejected CAPABILITY_DENIED", 0)

    fan, home.fault = cloud.power(FAN, True), "stall"
    cloud.send(fan)
    await _until(lambda: home.count() > counted)
    await demo.kill_gateway()
    home.fault = None
    await demo.start_gateway()
    yield scene("Crash: kill -9 in mid-call", _told(await cloud.receipt(fan)), "unknown", 1)

    repeats = cloud._repeats
    cloud.send(fan)
    await _until(lambda: cloud._repeats > repeats)
    yield scene("That offer, after the restart", _told(await cloud.receipt(fan)), "unknown", 0)


def _told(receipt: Any) -> str:
    return f"{receipt.stage} {receipt.failure_code or ''}".strip()


async def _refusal_codes(demo: RunningDemo) -> str:
    status = await anyio.to_thread.run_sync(ask, demo.config, "cloudlink.status", dict[str, Any])
    return " ".join(status["refused"])


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await anyio.sleep(0.01)
