"""One shard of the fleet: a broker connection of its own, and its messages handled in order.

A heartbeat touches only memory. Everything else is committed before it is answered, and sessions
are stored, so the next worker carries on with no new handshake.
"""

import logging
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn, TypeVar

import anyio
from sqlalchemy import Connection as Transaction
from sqlalchemy import delete, select

from onceward import Refusal, log_fault
from onceward_adapters.mqtt import BrokerError, Connection, NotSent, connect
from onceward_cloud import fleet
from onceward_cloud.parts import Parts
from onceward_cloud.rules import Sessions, Terms
from onceward_cloud.store.database import Unavailable
from onceward_cloud.store.tables import AnyRow, gateways, shards
from onceward_cloud.worker import deliveries, reports
from onceward_cloud.worker.metrics import Metrics
from onceward_plugins.cloudlink.wire import (
    GONE_TOPIC,
    ActionReceipt,
    Binding,
    ChallengeRequest,
    Envelope,
    FleetReport,
    Heartbeat,
    Hello,
    Members,
    decode,
    encode,
    key_bytes,
    topic_root,
)

T = TypeVar("T")

_FIRST_PAUSE_S = 0.1
_LONGEST_PAUSE_S = 2.0

log = logging.getLogger("onceward")


@dataclass(slots=True)
class _Member:
    """What a heartbeat needs to know of one gateway."""

    id: str
    sessions: Sessions
    online: bool = False
    has_reported: bool = False

    def follow(self, row: AnyRow) -> None:
        held = {row.key_id: row.public_key, row.next_key_id: row.next_public_key}
        self.sessions.keys = {key_id: key_bytes(key) for key_id, key in held.items() if key_id}
        self.online, self.has_reported = bool(row.online), bool(row.report_sequence)


class Shard:
    """It lasts as long as one worker holds the shard, so it never acts on another's old state."""

    def __init__(self, number: int, worker: str, parts: Parts, metrics: Metrics) -> None:
        self.connection: Connection | None = None
        self.problem = ""
        """Why there is no connection, if an attempt has failed."""
        self._number = number
        self._parts = parts
        self._metrics = metrics
        self._prefix = parts.settings.broker.prefix_of(number)
        self._terms = Terms(
            session_signer=parts.keys.session_signer,
            heartbeat_interval_ms=int(parts.settings.heartbeat_s * 1000),
        )
        holder = select(shards.c.worker).where(shards.c.number == number).scalar_subquery()
        self._own = select(gateways).where(gateways.c.shard == number, holder == worker)
        self._members: dict[str, _Member] = {}
        self._turn = anyio.Lock()
        self._revision = -1
        self._revised = anyio.Event()

    def note_revision(self, revision: int) -> None:
        """A new one means that an operator has removed a gateway or rotated the offer key."""
        if revision != self._revision:
            self._revision = revision
            self._revised.set()

    async def run(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_reviewing)
            await self._keep_listening()

    async def _keep_listening(self) -> NoReturn:
        # The broker then cuts off a former holder that still listens.
        cloud_id = self._parts.keys.secret("client id", self._prefix)[:12]
        pause_s = _FIRST_PAUSE_S
        while True:
            try:
                async with connect(
                    self._parts.settings.broker,
                    client_id=f"cloud-{cloud_id}",
                    on_drop=lambda _: self._metrics.refused("QUEUE_FULL"),
                ) as connection:
                    await connection.subscribe(topic_root(self._prefix, "+") + "up/#")
                    self.connection, self.problem, pause_s = connection, "", _FIRST_PAUSE_S
                    self._revised.set()
                    async for message in connection:
                        if not message.retained:
                            await self._hear(message.topic, message.payload)
            except BrokerError as error:
                self.connection, self.problem = None, str(error)
            await anyio.sleep(pause_s * random.uniform(0.5, 1))
            pause_s = min(pause_s * 1.5, _LONGEST_PAUSE_S)

    async def _hear(self, topic: str, payload: bytes) -> None:
        """No message can stop the shard. One that is refused gets no answer."""
        gateway_id, _, rest = topic.removeprefix(f"{self._prefix}/v1/gateways/").partition("/")
        try:
            async with self._turn:
                member = self._members.get(gateway_id) or await self._load(gateway_id)
                if rest == GONE_TOPIC:
                    await self._set_online(member, False)
                else:
                    await self._receive(member, *decode(payload, rest))
        except Refusal as refusal:
            self._metrics.refused(refusal.code)
            log.debug("Refused a message of %.36s: %s", gateway_id, refusal.code)
        except Exception as error:
            self._metrics.refused("PLUGIN_FAILED")
            log_fault("A gateway's message", error)

    async def _receive(self, member: _Member, message: object, members: Members) -> None:
        sessions = member.sessions
        if isinstance(message, Heartbeat):
            sessions.check(message, members)
            self._send(sessions.beat(message))
            # The broker's word that it had gone was late, or forged.
            await self._set_online(member, member.has_reported)
        elif isinstance(message, Envelope):
            sessions.check(message, members)
            await self._take_delivery(member, message, members)
        elif isinstance(message, FleetReport):
            sessions.check(message, members)
            work = partial(reports.admit, keys=self._parts.keys, report=message)
            row, answers = await self._write(member, work)
            member.follow(row)
            self._send(*answers)
        elif isinstance(message, ChallengeRequest):
            self._send(sessions.challenge(message))
        elif isinstance(message, Hello):
            await self._take_hello(member, message, members)
        else:
            raise Refusal("TOPIC_MISMATCH", "Only a Cloud sends this kind of message.")
        self._metrics.taken(message.message_kind)

    async def _take_hello(self, member: _Member, hello: Hello, members: Members) -> None:
        cursors = partial(deliveries.manifest_cursors, gateway_id=member.id)
        resume, before = await self._parts.database.read(cursors), member.sessions.binding
        accepted = member.sessions.accept(hello, members, resume)
        if (binding := member.sessions.binding) and binding != before:
            member.follow(await self._write(member, partial(_open_session, binding=binding)))
        self._send(accepted)

    async def _take_delivery(
        self, member: _Member, uplink: Envelope[Any], members: Members
    ) -> None:
        is_new = await self._write(
            member, partial(deliveries.admit, uplink=uplink, members=members)
        )
        self._send(uplink.acknowledgement(self._terms.now_ms()))
        if is_new and isinstance(uplink.payload, ActionReceipt):
            self._metrics.receipts.labels(uplink.payload.stage.value).inc()
            self._parts.offers.receipt_stored(uplink.payload.job_id)

    async def _set_online(self, member: _Member, online: bool) -> None:
        def work(db: Transaction, row: AnyRow) -> AnyRow:
            return fleet.change(db, row, **reports.presence(row, online))

        if member.online != online:
            member.follow(await self._write(member, work))

    async def _write(self, member: _Member, work: Callable[[Transaction, AnyRow], T]) -> T:
        """Do work on a gateway's locked row, if it is enrolled and the shard is still held."""
        try:
            return await self._parts.database.write(
                lambda db: work(db, self._row(db, member.id, lock=True))
            )
        except (Unavailable, _Unknown):
            del self._members[member.id]  # Memory may now differ from the database.
            raise

    async def _load(self, gateway_id: str) -> _Member:
        return self._admit(await self._parts.database.read(lambda db: self._row(db, gateway_id)))

    def _row(self, db: Transaction, gateway_id: str, *, lock: bool = False) -> AnyRow:
        query = self._own.where(gateways.c.id == gateway_id, gateways.c.name.is_not(None))
        if row := db.execute(query.with_for_update() if lock else query).first():
            return row
        raise _Unknown("GATEWAY_NOT_FOUND", "This worker serves no such gateway.")

    def _admit(self, row: AnyRow) -> _Member:
        member = self._members[row.id] = _Member(row.id, Sessions(self._terms, row.id))
        member.follow(row)
        if row.session_id:
            member.sessions.resume(fleet.binding_of(row))
        return member

    def _send(self, *messages: Members) -> None:
        for message in messages:
            if self.connection:
                with suppress(NotSent):  # The gateway asks again.
                    root = topic_root(self._prefix, message["gateway_id"])
                    self.connection.send(*encode(message, root))

    async def _keep_reviewing(self) -> NoReturn:
        while True:
            self._revised, pause_s = anyio.Event(), self._parts.settings.heartbeat_s
            try:
                async with self._turn:
                    removed = await self._review()
                for gateway_id in removed:
                    await self._erase(gateway_id)
            except Refusal:
                pause_s = min(pause_s, _LONGEST_PAUSE_S)
            with anyio.move_on_after(pause_s):
                await self._revised.wait()

    async def _review(self) -> list[str]:
        """Notice silence and removal, and pass a new offer key on. Returns the removed."""
        keys = self._parts.keys

        def read(db: Transaction) -> tuple[list[AnyRow], list[Members]]:
            query = self._own.where((gateways.c.online == 1) | gateways.c.name.is_(None))
            rows, newest = list(db.execute(query)), keys.newest(db)
            behind = (row for row in rows if row.online and row.offer_key < newest)
            return rows, [reports.notice(db, keys, row) for row in behind]

        rows, notices = await self._parts.database.read(read)
        self._send(*notices)
        for row in rows:
            if row.name is None:
                self._members.pop(row.id, None)
            elif (member := self._members.get(row.id) or self._admit(row)).sessions.is_silent:
                await self._set_online(member, False)
        return [row.id for row in rows if row.name is None]

    async def _erase(self, gateway_id: str) -> None:
        await self._parts.logins.delete(gateway_id)
        query = delete(gateways).where(gateways.c.id == gateway_id)
        await self._parts.database.write(lambda db: db.execute(query).rowcount)


class _Unknown(Refusal):
    """The gateway was removed or never enrolled, or its shard has passed to another worker."""


def _open_session(db: Transaction, row: AnyRow, binding: Binding) -> AnyRow:
    """The gateway is offline, and its states are old, until it reports them in this session."""
    deliveries.doubt_observations(db, row.id)
    session = {"session_id": binding.session_id, "session_epoch": binding.session_epoch}
    return fleet.change(db, row, report_sequence=None, **reports.presence(row, False), **session)
