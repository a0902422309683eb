"""The routes for health and metrics.

No label holds a name, so the number of series is fixed at start-up.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from onceward import Health, Host, Receipt, Stage
from onceward_plugins.http.calls import Reply

if TYPE_CHECKING:
    from prometheus_client import Metric

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_BOUNDS_S = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0)


class Alive(Struct, frozen=True):
    """The process answers."""

    status: Literal["alive"] = "alive"


class Readiness(Struct, frozen=True):
    """It needs no token, so it names nothing."""

    ready: bool
    degraded: bool
    """Some adapter or link is down, such as a silent Cloud, or the clock is in doubt."""


class Monitoring:
    """Answers probes, and counts jobs for Prometheus."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._jobs = dict.fromkeys(Stage, 0)
        del self._jobs[Stage.EDGE_ACCEPTED]  # No job ends there.
        self._step_counts: dict[str, list[int]] = defaultdict(lambda: [0] * (len(_BOUNDS_S) + 1))
        self._step_sums_s: dict[str, float] = defaultdict(float)
        host.watch_receipts(self._count)

    async def alive(self) -> Alive:
        """Answer as long as the process is alive."""
        return Alive()

    async def ready(self) -> Reply[Readiness]:
        """Answer 200 if a job could act now, and otherwise 503."""
        health = self._host.health()
        degraded = health.clock_in_doubt or not all(part.ready for part in health.parts)
        return Reply(Readiness(health.ready, degraded), 200 if health.ready else 503)

    async def health(self) -> Health:
        """The state of each adapter and link, with reasons."""
        return self._host.health()

    async def metrics(self) -> Reply[bytes]:
        """Metrics in Prometheus's text format."""
        # Imported at the first scrape, since most gateways are never scraped.
        from prometheus_client import generate_latest

        return Reply(generate_latest(self))

    def collect(self) -> Iterator["Metric"]:
        """Every metric, as `prometheus_client` asks of a collector."""
        from prometheus_client.core import (
            CounterMetricFamily,
            GaugeMetricFamily,
            HistogramMetricFamily,
        )

        jobs = CounterMetricFamily("onceward_jobs", "Jobs that ended.", labels=["stage"])
        for stage, count in self._jobs.items():
            jobs.add_metric([stage], count)
        yield jobs

        steps = HistogramMetricFamily("onceward_job_step_seconds", "Time a step.", labels=["step"])
        for step, counts in self._step_counts.items():
            buckets = zip((*map(str, _BOUNDS_S), "+Inf"), accumulate(counts), strict=True)
            steps.add_metric([step], list(buckets), self._step_sums_s[step])
        yield steps

        health = self._host.health()
        yield GaugeMetricFamily("onceward_ready", "1 if a job could act now.", health.ready)
        yield GaugeMetricFamily(
            "onceward_clock_in_doubt", "1 if the clock has gone back.", health.clock_in_doubt
        )
        links = GaugeMetricFamily(
            "onceward_links", "Adapters and services.", labels=["role", "type", "state"]
        )
        states = Counter((part.role, part.type, part.ready) for part in health.parts)
        for role, kind in sorted({(part.role, part.type) for part in health.parts}):
            links.add_metric([role, kind, "up"], states[role, kind, True])
            links.add_metric([role, kind, "down"], states[role, kind, False])
        yield links

        for name, value in self._host.gauges().items():
            yield GaugeMetricFamily(f"onceward_{name}".replace("-", "_"), "From a plugin.", value)

    def _count(self, receipt: Receipt, step_s: Mapping[str, float]) -> None:
        self._jobs[receipt.stage] += 1
        for step, seconds in step_s.items():
            self._step_counts[step][bisect_left(_BOUNDS_S, seconds)] += 1
            self._step_sums_s[step] += seconds
