"""What the benchmarks share: the peers, a scratch folder, and the results so far.

The subjects of a comparison take turns, so that the machine's drift favours none.
"""

import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.figures import Samples, Verdict
from benchmarks.governed import Governed, Installation
from benchmarks.load import Route
from benchmarks.peers import SWITCHES, Home
from onceward_conformance import ReferenceCloud

Subject = Callable[[], AbstractAsyncContextManager[Route]]

IN_FLIGHT = len(SWITCHES)


@dataclass
class Bench:
    """Handed to each row, which adds its `verdicts` and `details`."""

    home: Home
    cloud: ReferenceCloud
    folder: Path
    rounds: int
    scale: float
    """Multiplies every count of jobs, grants and entities."""
    verdicts: list[Verdict] = field(default_factory=list)
    details: dict[str, str] = field(default_factory=dict)
    """Tables, by their headings."""

    def scaled(self, count: int) -> int:
        return max(round(count * self.scale), IN_FLIGHT)

    def install(self, transport: str = "websocket", more: str = "") -> Installation:
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return Installation(self.home, self.cloud, folder, transport, more)

    async def interleave(
        self,
        subjects: Mapping[str, Subject],
        *,
        busy: int,
        more: Callable[[Route, Samples], Awaitable[None]] | None = None,
        starts: bool = False,
    ) -> dict[str, Samples]:
        """Start, load and stop each subject in turn, since even an idle one costs the others.

        It gets `busy` jobs with 32 in flight, and then whatever `more` measures.
        """
        samples = {name: Samples() for name in subjects}
        for subject in subjects.values():
            async with subject() as route:
                await route.warm_up()
        # Starts come first, while no jobs of these rounds have made a ledger longer.
        for name in self._in_turn(subjects if starts else ()):
            async with subjects[name]() as route:
                assert isinstance(route, Governed)
                samples[name].add(start_s=route.start_s)
        for name in self._in_turn(subjects):
            async with subjects[name]() as route:
                await route.warm_up()
                run = await route.run(self.scaled(busy), in_flight=IN_FLIGHT)
                samples[name].add_run("busy", run)
                if more:
                    await more(route, samples[name])
                samples[name].add(peak_mb=route.meter.peak_mb)
        return samples

    def _in_turn(self, names: Iterable[str]) -> Iterator[str]:
        """Every other round goes backwards, so that a drift favours nobody."""
        for number in range(self.rounds):
            yield from reversed(list(names)) if number % 2 else names
