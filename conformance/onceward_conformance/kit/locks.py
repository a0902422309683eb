"""`LockKit`, which checks a kind of lock in a real gateway.

Every verdict rests on what the author's stand-in for the lock holds, never on a receipt.
"""

import logging
import tempfile
from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import AbstractAsyncContextManager, contextmanager
from io import StringIO
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

import anyio
import msgspec

from onceward import (
    Grant,
    GrantSet,
    Host,
    Located,
    Provider,
    Refusal,
    Request,
    Service,
    Settings,
    hookimpl,
    open_gateway,
)
from onceward_capabilities.locks import LockEvent, LockKind, Reading, kind_of
from onceward_conformance.kit import Kit, require

_PATIENCE_S = 30
_QUIET_S = 0.3
_CALLER = "kit:caller"
_GUEST_SLOT, _OWNER_SLOT = 3, 2
_GUEST_CODE, _OWNER_CODE = "049381", "726150"
_SLOTS_FOR_ALL = (0, 65_534, 65_535)


class LockPeer(Protocol):
    """A stand-in for an empty lock with at least three slots, and for whoever stands at it."""

    def codes(self) -> Mapping[int, str]:
        """The digits in each occupied slot."""

    def users(self) -> Collection[object]:
        """Its users, with or without a code. A lock that has no users gives none."""

    def program(self, slot: int, code: str, *, enabled: bool = True) -> None:
        """Put a code in, behind the gateway's back."""

    def press(self, slot: int) -> None:
        """Unlock it at the keypad with the code of this slot."""

    def silence(self) -> None:
        """Answer no more questions about slots, while still seeming to be there."""


class LockKit(Kit):
    """Checks the `LockKind` that a plugin contributes.

    `peer()` starts a `LockPeer`. `config(peer, folder)` gives the gateway's file, in which `lock`
    is the lock's name. `plugins` are the modules under test, by entry point name.
    """

    def __init__(
        self,
        plugins: Mapping[str, Any],
        *,
        peer: Callable[[], AbstractAsyncContextManager[LockPeer]],
        config: Callable[[Any, Path], str],
        lock: str,
    ) -> None:
        self._plugins = plugins
        self._peer = peer
        self._config = config
        self._lock = lock

    @property
    def checks(self) -> Mapping[str, Callable[[], None]]:
        """By name. Each opens a gateway and a peer of its own, and raises AssertionError."""

        def run(check: Callable[[_Trial], Awaitable[None]]) -> Callable[[], None]:
            return lambda: anyio.run(self._run, check)

        checks = (
            *(own_locks, round_trip, others_code, disabled_code, every_slot),
            *(duplicate, silent, keypad, secret),
        )
        return {check.__name__: run(check) for check in checks}

    async def _run(self, check: Callable[["_Trial"], Awaitable[None]]) -> None:
        events: list[Any] = []
        fault = None
        with tempfile.TemporaryDirectory() as folder:
            async with self._peer() as peer:
                config = Path(folder, "gateway.toml")
                config.write_text(f"{self._config(peer, config.parent)}\n[plugins.kit]\n")
                plugins = {**self._plugins, "kit": _listener(events)}
                async with open_gateway(config, plugins=plugins) as host:
                    try:
                        lock, kind = await _found(host, self._lock)
                        await check(_Trial(host, peer, lock, kind, events))
                    except (AssertionError, Refusal) as error:
                        fault = str(error)  # Raised below, so that no task group wraps it.
        require(fault is None, str(fault))


def _listener(events: list[Any]) -> object:
    """A plugin, since an adapter settles what it listens for before any other code can ask."""

    class Listener(Service[Settings]):
        def __init__(self, host: Host, settings: Settings) -> None:
            super().__init__(host, settings)
            for provider in host.providers.values():
                provider.subscribe("lock_event", object, events.append)

    @hookimpl
    def register_service() -> type[Listener]:
        return Listener

    return SimpleNamespace(onceward_api=1, register_service=register_service)


async def _until(condition: Callable[[], object], seconds: float = _PATIENCE_S) -> None:
    with anyio.move_on_after(seconds):
        while not condition():
            await anyio.sleep(0.02)


async def _found(host: Host, name: str) -> tuple[Located, LockKind]:
    await _until(lambda: (lock := host.find_target(name)) and lock.provider.ready)
    if not (lock := host.find_target(name)):
        raise AssertionError(f"{name} never appeared: {host.health().parts}")
    return lock, await kind_of(host, lock)


class _Trial:
    """One check's gateway, lock and kind."""

    def __init__(
        self, host: Host, peer: LockPeer, lock: Located, kind: LockKind, events: list[Any]
    ) -> None:
        self.host, self.peer, self.lock, self.kind, self.events = host, peer, lock, kind, events
        self._source = host.add_source("kit")
        self._numbers = count()

    async def set(self, slot: int, code: str) -> None:
        await self._send(self.kind.set_code, code_slot=slot, usercode=code)

    async def clear(self, slot: int) -> None:
        await self._send(self.kind.clear_code, code_slot=slot)

    async def read(self, slot: int, code: str | None) -> Reading:
        return await self.kind.read(self.lock, slot, code)

    async def holds(self, codes: Mapping[int, str], fault: str) -> None:
        """A broker may accept a job before the lock has it, so wait for the lock."""
        await _until(lambda: self.peer.codes() == codes, _PATIENCE_S / 10)
        require(self.peer.codes() == codes, f"{fault} The lock holds {dict(self.peer.codes())}.")

    async def _send(self, capability: str, **arguments: Any) -> None:
        pinned = {name: (value,) for name, value in arguments.items()}
        only = Grant(
            who=_CALLER, capability=capability, targets=(self.lock.name,), arguments=pinned
        )
        grant_set = GrantSet(id="kit:grant", grants=(only,))
        await self.host.write(lambda tx: self.host.grants.put(tx, grant_set, by="kit"))
        await self._source.submit(
            Request(
                job_id=f"kit:{next(self._numbers)}",
                caller=_CALLER,
                capability=capability,
                target=self.lock.name,
                arguments=arguments,
            )
        )


async def own_locks(trial: _Trial) -> None:
    """The kind claims no lock of another adapter."""
    elsewhere = Located(Provider("elsewhere", "other", "other"), trial.lock.target)
    require(not await trial.kind.fits(elsewhere), "`fits` claims a lock of another adapter.")


async def round_trip(trial: _Trial) -> None:
    """A code goes into its slot and leaves it, with its user, and nothing else changes."""
    trial.peer.program(_OWNER_SLOT, _OWNER_CODE)
    codes, users = {_OWNER_SLOT: _OWNER_CODE}, len(trial.peer.users())
    require(await trial.read(_GUEST_SLOT, None) == "empty", "An empty slot must read `empty`.")
    await trial.set(_GUEST_SLOT, _GUEST_CODE)
    await trial.holds(codes | {_GUEST_SLOT: _GUEST_CODE}, "Set the exact digits in the one slot.")
    seen = await trial.read(_GUEST_SLOT, _GUEST_CODE)
    wanted = ("match",) if trial.kind.shows_digits else ("match", "masked")
    require(seen in wanted, f"A code that was set reads `{seen}`, not `{wanted[-1]}`.")
    await trial.clear(_GUEST_SLOT)
    await trial.holds(codes, "Clear the one slot and no other.")
    require(len(trial.peer.users()) == users, "Clearing a code left its user behind.")
    require(await trial.read(_GUEST_SLOT, None) == "empty", "A cleared slot must read `empty`.")


async def others_code(trial: _Trial) -> None:
    """A code that someone has put in since the last reading is seen, and is not taken for ours."""
    await trial.read(_GUEST_SLOT, _GUEST_CODE)
    trial.peer.program(_GUEST_SLOT, _OWNER_CODE)
    seen = await trial.read(_GUEST_SLOT, _GUEST_CODE)
    require(seen in ("differs", "masked"), f"Another's code reads `{seen}`. Ask the lock itself.")


async def disabled_code(trial: _Trial) -> None:
    """A code that is switched off neither frees its slot nor passes for working."""
    trial.peer.program(_GUEST_SLOT, _OWNER_CODE, enabled=False)
    seen = await trial.read(_GUEST_SLOT, _OWNER_CODE)
    # A kind that knows who made a code is right to call this one someone else's.
    require(seen in ("inactive", "differs"), f"A disabled code reads `{seen}`, not `inactive`.")


async def every_slot(trial: _Trial) -> None:
    """No number that locks take for "all" clears a code."""
    trial.peer.program(_OWNER_SLOT, _OWNER_CODE)
    for slot in _SLOTS_FOR_ALL:
        try:
            await trial.clear(slot)
        except Refusal:
            continue  # It cannot even be granted.
    await anyio.sleep(_QUIET_S)
    await trial.holds({_OWNER_SLOT: _OWNER_CODE}, "One job cleared every code. Set `highest_slot`.")


async def duplicate(trial: _Trial) -> None:
    """A code that another slot holds leaves nothing behind unseen, and costs that slot nothing."""
    trial.peer.program(_OWNER_SLOT, _OWNER_CODE)
    users = len(trial.peer.users())
    await trial.set(_GUEST_SLOT, _OWNER_CODE)
    await anyio.sleep(_QUIET_S)
    if await trial.read(_GUEST_SLOT, _OWNER_CODE) != "empty":
        await trial.clear(_GUEST_SLOT)
    await trial.holds({_OWNER_SLOT: _OWNER_CODE}, "A duplicate code changed another slot.")
    await _until(lambda: len(trial.peer.users()) == users, _PATIENCE_S / 10)
    require(len(trial.peer.users()) == users, "A refused code left a user. Read it as `inactive`.")


async def silent(trial: _Trial) -> None:
    """A lock that does not answer proves nothing."""
    await trial.read(_GUEST_SLOT, None)
    trial.peer.silence()
    seen = None
    with anyio.move_on_after(2 * _PATIENCE_S):
        try:
            seen = await trial.read(_GUEST_SLOT, None)
        except Refusal:
            return
    require(seen, "`read` must give up on a lock that does not answer.")
    require(seen == "unknown", f"A silent lock reads `{seen}`. Raise Refusal, and use no cache.")


async def keypad(trial: _Trial) -> None:
    """A use of the keypad names the right slot, or none if the kind says that it cannot."""
    trial.peer.program(_GUEST_SLOT, _GUEST_CODE)
    trial.peer.press(_GUEST_SLOT)
    await _until(lambda: trial.events, _PATIENCE_S / 10 if trial.kind.names_slot else _QUIET_S)
    told = {(each.lock, each.slot) for each in msgspec.convert(trial.events, list[LockEvent])}
    wanted = {(trial.lock.target.name, _GUEST_SLOT if trial.kind.names_slot else None)}
    is_right = told == wanted or not (told or trial.kind.names_slot)
    require(is_right, f"The keypad's `lock_event` gave the lock and slot {told}, not {wanted}.")


async def secret(trial: _Trial) -> None:
    """A code reaches no file, log, event or observation."""
    with _logged() as log:
        await trial.set(_GUEST_SLOT, _GUEST_CODE)
        await trial.holds({_GUEST_SLOT: _GUEST_CODE}, "The code was not set.")
        await trial.read(_GUEST_SLOT, _GUEST_CODE)
        trial.peer.press(_GUEST_SLOT)
        await anyio.sleep(_QUIET_S)
    await trial.host.write(lambda _: None)
    # Closing SQLite's shared memory would drop this process's locks on it.
    files = (each for each in trial.host.data_dir.rglob("*") if not each.name.endswith("-shm"))
    places = {
        "the log": log.getvalue(),
        "an event": repr(trial.events),
        "an observation": repr(trial.lock.provider.observation(trial.lock.target)),
        **{each.name: each.read_text("latin-1") for each in files if each.is_file()},
    }
    for place, text in places.items():
        require(_GUEST_CODE not in text, f"The code is in {place}.")


@contextmanager
def _logged() -> Iterator[StringIO]:
    root, log = logging.getLogger(), StringIO()
    handler, level = logging.StreamHandler(log), root.level
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    try:
        yield log
    finally:
        root.removeHandler(handler)
        root.setLevel(level)
