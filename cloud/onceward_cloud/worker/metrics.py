"""A worker's metrics. No label holds a name, so the number of series is bounded."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest
from sqlalchemy import Connection, func, select

from onceward_cloud import fleet
from onceward_cloud.keys import Keys
from onceward_cloud.model import ADMIN
from onceward_cloud.store.tables import gateways, workers

_PREFIX = "onceward_cloud_"


class Metrics:
    """What this worker has counted since it started, and the whole fleet's present numbers."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._taken = self._counter("messages", "Messages taken from gateways.", "kind")
        self._refused = self._counter("refused_messages", "Messages met with silence.", "code")
        self._denied = self._counter("denied_requests", "Wrong tokens and roles.", "code")
        self.receipts = self._counter("receipts", "Receipts stored.", "stage")
        self.shards = self._gauge("shards", "Shards that this worker holds.")
        self._workers = self._gauge("workers", "Workers that hold a lease.")
        self._gateways = self._gauge("gateways", "Gateways in the whole fleet.", "state")
        self.job_seconds = Histogram(
            _PREFIX + "job_seconds", "From a job's request to its answer.", registry=self._registry
        )

    def taken(self, kind: str) -> None:
        self._taken.labels(kind).inc()

    def refused(self, code: str) -> None:
        self._refused.labels(code).inc()

    def denied(self, code: str, **_: object) -> None:
        self._denied.labels(code).inc()

    def render(self, db: Connection) -> bytes:
        states = fleet.STATES | {"old_offer_key": gateways.c.offer_key < Keys.newest(db)}
        for state, count in fleet.count(db, ADMIN, states).items():
            self._gateways.labels(state).set(count)
        self._workers.set(db.execute(select(func.count()).select_from(workers)).scalar_one())
        return generate_latest(self._registry)

    def _counter(self, name: str, meaning: str, label: str) -> Counter:
        return Counter(_PREFIX + name, meaning, [label], registry=self._registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(_PREFIX + name, meaning, labels, registry=self._registry)
