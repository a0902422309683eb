"""The shards that this worker holds.

Each stops by itself when the lease runs out. So a worker that cannot reach the database answers no
heartbeat either, and gateways see an outage rather than a refusal of their receipts.
"""

import logging
import secrets
from contextlib import suppress
from functools import partial

import anyio
from anyio.abc import TaskGroup

from onceward import Refusal
from onceward_cloud.parts import Parts
from onceward_cloud.worker import leases
from onceward_cloud.worker.metrics import Metrics
from onceward_cloud.worker.shard import Shard

_RENEWALS_PER_LEASE = 5

log = logging.getLogger("onceward")


class Share:
    """Renews the worker's lease, and starts and stops shards to match it."""

    def __init__(self, parts: Parts, metrics: Metrics) -> None:
        self._parts = parts
        self._metrics = metrics
        self._id = secrets.token_hex(8)
        self._held: dict[int, tuple[Shard, anyio.CancelScope]] = {}
        self._failure = ""
        self._has_lease = False
        self._logged = ""
        metrics.shards.set_function(lambda: len(self._held))

    @property
    def is_ready(self) -> bool:
        """Whether it has the database, and hears every shard that it holds."""
        return self._has_lease and all(shard.connection for shard, _ in self._held.values())

    @property
    def problem(self) -> str:
        """What has gone wrong, if anything has."""
        problems = (self._failure, *(shard.problem for shard, _ in self._held.values()))
        return next(filter(None, problems), "")

    async def run(self) -> None:
        takeover_s = self._parts.settings.takeover_s
        try:
            async with anyio.create_task_group() as tasks:
                while True:
                    await self._renew(tasks, takeover_s)
                    await anyio.sleep(takeover_s / _RENEWALS_PER_LEASE)
                    self._log_change()
        finally:
            with anyio.CancelScope(shield=True), suppress(Refusal):
                await self._parts.database.write(partial(leases.resign, worker=self._id))

    async def _renew(self, tasks: TaskGroup, takeover_s: float) -> None:
        ends_at_s = anyio.current_time() + takeover_s
        try:
            revisions = await self._parts.database.write(
                lambda db: leases.renew(db, self._id, takeover_s), urgent=True
            )
        except Refusal as refusal:
            self._failure, self._has_lease, revisions = refusal.detail, False, None
        for number, (_, scope) in list(self._held.items()):
            if scope.cancel_called or (revisions is not None and number not in revisions):
                scope.cancel()
                del self._held[number]
        if revisions is None:
            return
        self._failure, self._has_lease = "", True
        for number, revision in revisions.items():
            if number not in self._held:
                shard = Shard(number, self._id, self._parts, self._metrics)
                self._held[number] = shard, anyio.CancelScope()
                tasks.start_soon(_run_within, *self._held[number])
            shard, scope = self._held[number]
            scope.deadline = ends_at_s
            shard.note_revision(revision)

    def _log_change(self) -> None:
        problem = self.problem
        state = problem or f"This worker holds {len(self._held)} shard(s)."
        if state != self._logged:
            self._logged = state
            log.log(logging.WARNING if problem else logging.INFO, "%s", state)


async def _run_within(shard: Shard, scope: anyio.CancelScope) -> None:
    with scope:
        await shard.run()
