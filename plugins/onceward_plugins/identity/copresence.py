"""Works out who was home with whom, and for how long.

It is computed from the visits on each request, and never stored.
"""

import heapq
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

Span = tuple[int, int, int]
"""A person, and the start and end of a stretch at home. It is never empty."""
Overlap = tuple[int, int, int, int]
"""The end, the start and the two people."""

_LANE_BITS = 64


def time_together(spans: Sequence[Span]) -> dict[tuple[int, int], int]:
    """The total overlap of each pair that has any, in one pass over arrivals and departures.

    Give everyone a stopwatch that runs while they are home. A's time with B is how far B's
    stopwatch moves during A's visits. All the stopwatches are lanes of one big integer, so an
    arrival costs one addition however many people are in.
    """
    everyone = sorted({span[0] for span in spans})
    lane = {who: 1 << _LANE_BITS * index for index, who in enumerate(everyone)}
    events = [(start, who, True) for who, start, _ in spans]
    events += [(end, who, False) for who, _, end in spans]
    events.sort(key=itemgetter(0))
    moved = dict.fromkeys(everyone, 0)
    stopwatches = running = previous = 0
    for at, who, arrives in events:
        stopwatches += running * (at - previous)
        previous = at
        if arrives:
            running += lane[who]
            moved[who] -= stopwatches
        else:
            running -= lane[who]
            moved[who] += stopwatches
    return {
        (other, who): total
        for count, who in enumerate(everyone)
        for index, other in enumerate(everyone[:count])
        if (total := (moved[who] >> _LANE_BITS * index) & (2**_LANE_BITS - 1))
    }


def time_with(spans: Sequence[Span], person_id: int) -> dict[tuple[int, int], int]:
    """The pairs of `time_together` that one person is in. It needs only their own stopwatch."""
    changes = sorted(
        change
        for who, start, end in spans
        if who == person_id
        for change in ((start, 1), (end, -1))
    )
    times, shown, running = [0], [0], [0]
    for at, step in changes:
        shown.append(shown[-1] + running[-1] * (at - times[-1]))
        running.append(running[-1] + step)
        times.append(at)

    def stopwatch(at: int) -> int:
        index = bisect_right(times, at) - 1
        return shown[index] + running[index] * (at - times[index])

    totals: dict[int, int] = defaultdict(int)
    for who, start, end in spans:
        totals[who] += stopwatch(end) - stopwatch(start)
    return {
        (min(who, person_id), max(who, person_id)): total
        for who, total in sorted(totals.items())
        if total and who != person_id
    }


def latest_overlaps(spans: Sequence[Span], person_id: int | None, limit: int) -> list[Overlap]:
    """The overlaps that ended last. It walks back in time and stops once it has enough."""
    found: list[Overlap] = []
    present: list[tuple[int, int]] = []
    own: list[tuple[int, int]] = []
    for who, start, end in sorted(spans, key=itemgetter(2), reverse=True):
        for heap in (present, own):
            while heap and -heap[0][0] >= end:
                heapq.heappop(heap)
        company = present if person_id in (None, who) else own
        found += [
            (end, max(start, -began), min(who, other), max(who, other))
            for began, other in company
            if other != who
        ]
        if len(found) >= limit:
            break
        heapq.heappush(present, (-start, who))
        if who == person_id:
            heapq.heappush(own, (-start, who))
    return found[:limit]
