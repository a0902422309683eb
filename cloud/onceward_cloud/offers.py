"""Sending a job's offer, and waiting for its receipt.

An offer is stored before it is published. Once it is stored nothing is a refusal any more, since
it may run: with no receipt, the answer is that the Cloud does not know.
"""

from collections import defaultdict
from contextlib import suppress
from functools import partial

import anyio
from sqlalchemy import Connection

from onceward import Refusal
from onceward_adapters.mqtt import BrokerError
from onceward_cloud import fleet, jobs
from onceward_cloud.jobs import Order
from onceward_cloud.keys import Keys
from onceward_cloud.model import Job, Operator
from onceward_cloud.outlet import Outlet
from onceward_cloud.settings import CloudSettings
from onceward_cloud.store.database import Database, Unavailable
from onceward_cloud.store.tables import AnyRow
from onceward_plugins.cloudlink.wire import encode, topic_root
from onceward_plugins.http import HttpError

_FIRST_LOOK_S = 0.02
_LONGEST_LOOK_S = 0.25


class Offers:
    """Any process can send to any gateway, whichever worker hears the receipt."""

    def __init__(
        self, settings: CloudSettings, database: Database, keys: Keys, outlet: Outlet
    ) -> None:
        self._settings = settings
        self._database = database
        self._keys = keys
        self._outlet = outlet
        self._waiting: dict[str, set[anyio.Event]] = defaultdict(set)

    async def send(self, name: str, order: Order, by: Operator) -> Job:
        """Offer a job and wait for its receipt. A repeat gets the stored one."""
        connection, no_broker = None, None
        try:
            connection = await self._outlet.open()
        except Refusal as refusal:
            no_broker = refusal
        job, message = await self._database.write(partial(self._take, name, order, by, no_broker))
        if connection and message:
            with suppress(BrokerError):
                connection.send(*message)
            job = await self._wait(job)
        return jobs.view(job)

    def receipt_stored(self, wire_id: str) -> None:
        """Wake whoever waits in this process. Others find it in the database."""
        for event in self._waiting.get(wire_id, ()):
            event.set()

    def _take(
        self, name: str, order: Order, by: Operator, no_broker: Refusal | None, db: Connection
    ) -> tuple[AnyRow, tuple[str, bytes] | None]:
        gateway = fleet.find(db, name, lock=True)
        if job := jobs.find_kept(db, name, by.name, order.job_id):
            jobs.check_repeat(job, order)
        elif not gateway:
            raise fleet.not_found(name)
        elif not fleet.is_served(db, self._settings.takeover_s):
            raise HttpError(503, "NO_WORKER", "No worker runs. Start one: `onceward cloud run`.")
        elif no_broker:
            raise no_broker
        else:
            job = jobs.store(db, gateway, order, by)
        if not (gateway and (offer := jobs.offer(db, self._keys, gateway, job))):
            return job, None
        root = topic_root(self._settings.broker.prefix_of(gateway.shard), gateway.id)
        return job, encode(offer, root)

    async def _wait(self, job: AnyRow) -> AnyRow:
        look = partial(jobs.find, gateway=job.gateway, operator=job.operator, job_id=job.job_id)
        pause_s, waiting = _FIRST_LOOK_S, self._waiting[job.id]
        waiting.add(arrived := anyio.Event())
        try:
            with anyio.move_on_after(self._settings.receipt_wait_s):
                while not job.receipt:
                    with anyio.move_on_after(pause_s):
                        await arrived.wait()
                    try:
                        found = await self._database.read(look)
                        job = found or job
                    except Unavailable:
                        await anyio.sleep(_LONGEST_LOOK_S)
                    pause_s = min(pause_s * 1.5, _LONGEST_LOOK_S)
        finally:
            waiting.remove(arrived)
            if not waiting:
                del self._waiting[job.id]
        return job
