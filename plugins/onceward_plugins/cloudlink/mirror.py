"""Reports one adapter to the Cloud as one integration: its topology, and then its state.

A generation, which numbers a version of the topology, is stored before it is sent and rises only on
a real change. It travels alone in an epoch of its own, so the same delivery suits a Cloud that has
it and one that has lost everything.

Observations are never stored: an outage costs one mark per entity, and ends with the full state.
"""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from typing import NoReturn

import anyio
import msgspec
from msgspec import Struct

from onceward import Host, Observation, Provider, Refusal, Target, Transaction
from onceward_plugins.cloudlink import mapping
from onceward_plugins.cloudlink.exposure import Exposure
from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.storing import write_patiently
from onceward_plugins.cloudlink.wire.control import EntityTarget
from onceward_plugins.cloudlink.wire.envelope import Delivery, business_digest
from onceward_plugins.cloudlink.wire.fields import convert, identifier
from onceward_plugins.cloudlink.wire.integration import (
    OBSERVATIONS_SCHEMA,
    TOPOLOGY_SCHEMA,
    Observations,
    Snapshot,
    Topology,
)
from onceward_plugins.cloudlink.wire.messages import OBSERVATIONS, TOPOLOGY
from onceward_plugins.cloudlink.wire.signing import Members, digest
from onceward_plugins.cloudlink.wire.strict import MAX_MESSAGE_BYTES

MAX_CONTENT_BYTES = MAX_MESSAGE_BYTES - 2048
"""What is left of a message beside its envelope."""

Wait = Callable[[], Awaitable[None]]

_FACT = "cloudlink.topologies"


class Published(Struct, frozen=True):
    """The stored record of an adapter's latest topology generation."""

    kind: str
    generation: int
    digest: str
    credential_generation: int
    sent_at_ms: int


def published(tx: Transaction) -> dict[str, Published]:
    return tx.recall(_FACT, dict[str, Published]) or {}


def restored(tx: Transaction) -> None:
    """The Cloud may hold later generations than the backup does, so none of these is current."""
    stored = published(tx).items()
    tx.remember(_FACT, {name: msgspec.structs.replace(each, digest="") for name, each in stored})


class _View:
    """What is exposed of a provider at one moment."""

    def __init__(self, targets: list[Target]) -> None:
        # An adapter that gives two targets one id must not block the stream for the others.
        distinct = {mapping.entity_id(each): each for each in targets}.values()
        self.targets = {each.name: each for each in distinct}
        self.content = mapping.describe(distinct)
        self.digest = digest(self.content)
        self.size = len(msgspec.json.encode(self.content))


class Mirror:
    """Keeps the Cloud's copy of one adapter's exposed targets current."""

    def __init__(
        self, host: Host, provider: Provider, exposure: Exposure, stored: Published | None
    ) -> None:
        self.provider = provider
        self.published = stored
        self._host = host
        self._exposure = exposure
        self._view: _View | None = None
        self._snapshot: Snapshot | None = None
        self._marked: set[str] = set()
        self._stamps: dict[str, int] = {}
        self._wake = anyio.Event()
        provider.watch(topology=self.invalidate, status=self._mark_all, observation=self._mark)

    @property
    def view(self) -> _View:
        if not self._view:
            self._view = _View(self._exposure.targets(self.provider))
        return self._view

    @property
    def problem(self) -> str | None:
        if self.view.size <= MAX_CONTENT_BYTES:
            return None
        return (
            f"The {len(self.view.targets):,} exposed entities of {self.provider.name} take "
            f"{self.view.size:,} bytes, and a topology holds {MAX_CONTENT_BYTES:,}. "
            "Name fewer in `expose`."
        )

    def invalidate(self) -> None:
        self._view = None
        self._wake.set()

    def check(self, target: EntityTarget) -> None:
        """Refuse a target unless the Cloud chose it from the topology as it is now."""
        if not self.provider.loaded:
            name = self.provider.name
            raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {name} is not connected.")
        if not self.published:
            raise Refusal("REFERENCE_NOT_FOUND", "Nothing of this adapter is exposed.")
        if self.published.digest != self.view.digest:
            raise Refusal("TOPOLOGY_GENERATION_STALE", "The topology has changed since.")
        target.resolve(self._checked(self.published))

    async def serve(
        self, session: Session, coalesce: Wait, on_change: Callable[[], object]
    ) -> NoReturn:
        refused = has_sent = False
        while True:
            self._wake = anyio.Event()
            await self._exposure.refresh()
            on_change()
            view = self.view
            wanted = view.targets or self.published or self._exposure.names(self.provider)
            if self.problem and has_sent:
                # Nothing else tells the Cloud that the states which it holds are no longer kept up.
                session.end(self.problem)
            if self.problem or not (wanted and self.provider.loaded):
                was_loaded = self.provider.loaded
                await self._wake.wait()
                if was_loaded or not self.provider.loaded:  # The first topology comes whole.
                    await coalesce()
                continue
            current = self.published
            credential = session.binding.credential_generation
            same = current and (current.digest, current.credential_generation)
            if refused or not current or same != (view.digest, credential):
                current = await self._raise_generation(session, view)
                if self.view.digest != view.digest:
                    continue
            has_sent = True
            refused = not (
                await session.deliver(self._topology(current))
                and (
                    await self._observe(session, current, coalesce)
                    or await self._observe(session, current, coalesce)
                )
            )

    async def _raise_generation(self, session: Session, view: _View) -> Published:
        old = self.published
        new = Published(
            kind=old.kind if old else identifier(self.provider.kind),
            generation=max(session.stamp(), old.generation + 1 if old else 0),
            digest=view.digest,
            credential_generation=int(session.binding.credential_generation),
            sent_at_ms=session.heard_ms,
        )

        def store(tx: Transaction) -> None:
            tx.remember(_FACT, {**published(tx), self.provider.name: new})
            tx.after_commit(partial(setattr, self, "published", new))

        await write_patiently(self._host, store)
        self._stamps.clear()
        return new

    def _payload(self, current: Published) -> Members:
        return {
            "schema": TOPOLOGY_SCHEMA,
            "integration_id": self.provider.name,
            "integration_kind": current.kind,
            "snapshot_generation": str(current.generation),
            "observed_at_ms": str(current.sent_at_ms),
            **self.view.content,
        }

    def _checked(self, current: Published) -> Snapshot:
        if not self._snapshot or self._snapshot.generation != current.generation:
            self._snapshot = Snapshot(convert(self._payload(current), Topology))
        return self._snapshot

    def _topology(self, current: Published) -> Delivery:
        self._checked(current)
        payload = self._payload(current)
        return Delivery(
            kind=TOPOLOGY,
            stream_id=f"integration-topology-{self.provider.name}",
            epoch=current.generation,
            position=1,
            batch_id=f"topology-{current.generation}",
            sent_at_ms=current.sent_at_ms,
            digest=business_digest(TOPOLOGY, payload),
            payload=payload,
        )

    async def _observe(self, session: Session, current: Published, coalesce: Wait) -> bool:
        """Send the full state in a new epoch, and then each change. False if that is blocked."""
        epoch, position = session.stamp(), 0
        sent: dict[str, list[Members]] = {}
        self._mark_all()
        while self.view.digest == current.digest:
            self._wake = anyio.Event()
            for items in _split(self._changes(sent, session.now_ms())):
                position += 1
                if not await session.deliver(self._batch(session, current, epoch, position, items)):
                    return False
                if self.view.digest != current.digest:
                    return True
            await self._wake.wait()
            await coalesce()
        return True

    def _changes(self, sent: dict[str, list[Members]], now_ms: int) -> list[Members]:
        marked, self._marked = self._marked, set()
        items = []
        for name in sorted(marked & self.view.targets.keys()):
            target = self.view.targets[name]
            seen = self.provider.observation(target)
            readings = mapping.readings(target, seen, self.provider.ready)
            if readings == sent.get(name):
                continue
            # The Cloud keeps a point's newest time, so each report must be later than the last.
            at_ms = min(seen.observed_at_ms, now_ms) if seen and name in sent else now_ms
            at_ms = self._stamps[name] = max(at_ms, self._stamps.get(name, 0) + 1)
            sent[name] = readings
            subject = {"entity_id": mapping.entity_id(target), "observed_at_ms": str(at_ms)}
            items += [{**subject, **reading} for reading in readings]
        return items

    def _batch(
        self, session: Session, current: Published, epoch: int, position: int, items: list[Members]
    ) -> Delivery:
        batch_id = f"observations-{epoch}-{position}"
        payload = {
            "schema": OBSERVATIONS_SCHEMA,
            "integration_id": self.provider.name,
            "snapshot_generation": str(current.generation),
            "batch_id": batch_id,
            "observed_at_ms": str(session.now_ms()),
            "observations": items,
        }
        self._checked(current).check_observations(convert(payload, Observations))
        return Delivery(
            kind=OBSERVATIONS,
            stream_id=f"integration-observations-{self.provider.name}",
            epoch=epoch,
            position=position,
            batch_id=batch_id,
            sent_at_ms=session.now_ms(),
            digest=business_digest(OBSERVATIONS, payload),
            payload=payload,
        )

    def _mark(self, target: Target, _: Observation) -> None:
        if not self._view or target.name in self._view.targets:
            self._marked.add(target.name)
            self._wake.set()

    def _mark_all(self) -> None:
        self._marked = set(self.provider.targets)
        self._wake.set()


def _split(items: list[Members]) -> Iterator[list[Members]]:
    batch: list[Members] = []
    size = 0
    for item in items:
        length = len(msgspec.json.encode(item)) + 1
        if size + length > MAX_CONTENT_BYTES:
            yield batch
            batch, size = [], 0
        batch.append(item)
        size += length
    if batch:
        yield batch
