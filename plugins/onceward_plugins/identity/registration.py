"""Decides which person and which tracker a registration means.

On any ambiguity it is refused, never guessed.
"""

from collections.abc import Sequence

from onceward import Target
from onceward_plugins.http import HttpError
from onceward_plugins.identity import people
from onceward_plugins.identity.people import Person, Roster
from onceward_plugins.identity.trackers import Trackers


class SeveralCandidates(HttpError):
    """The refusal that lists the unclaimed trackers, so that the person can pick one."""

    def __init__(self, candidates: Sequence[Target]) -> None:
        super().__init__(
            409, "AMBIGUOUS", "I found more than one new device. Please pick yours on the screen."
        )
        self.candidates = candidates


def person_called(roster: Roster, spoken: str) -> Person | None:
    """The one person with this name or nickname, if any. Refuses if there are two."""
    found = people.called(roster, spoken)
    if len(found) > 1:
        raise HttpError(
            409, "AMBIGUOUS_NAME", "That name means more than one person. Use a full name."
        )
    return found[0] if found else None


def returning_person(roster: Roster, spoken: str) -> Person | None:
    """Whoever is already registered under this name. Refuses a guest's number."""
    person = person_called(roster, spoken)
    if person and person.is_guest:
        raise HttpError(
            409, "GUEST_NAME", f"{person.name} is a visitor's number. Use your own name."
        )
    return person


def free_trackers(
    trackers: Trackers, roster: Roster, chosen: str | None, *, caught_up: bool
) -> list[Target]:
    """The trusted trackers that are at home and belong to nobody. Refuses if there is none."""
    chosen = chosen and trackers.require_trusted(chosen)
    if not (caught_up and trackers.provider.ready):
        raise HttpError(
            503, "HA_UNREACHABLE", "I cannot reach Home Assistant. Please try again shortly."
        )
    near = [
        target
        for target in trackers.trusted()
        if trackers.is_home(target) and (not chosen or target.name == chosen)
    ]
    free = [target for target in near if not trackers.owner(roster, target.name)]
    if free:
        return sorted(free, key=lambda target: target.name)
    if chosen and trackers.owner(roster, chosen):
        raise HttpError(409, "ALREADY_CLAIMED", "That device is already registered.")
    if near:
        raise HttpError(
            409, "ALREADY_CLAIMED", "Every device that I can see is already registered."
        )
    raise HttpError(
        409,
        "NO_CANDIDATE",
        "I cannot see your phone or tag. Check that Bluetooth is on and the owner has set it up.",
    )


def choose_tracker(
    trackers: Trackers, roster: Roster, chosen: str | None, *, caught_up: bool
) -> str:
    """The one free tracker. Refuses if there are several."""
    free = free_trackers(trackers, roster, chosen, caught_up=caught_up)
    if len(free) > 1:
        raise SeveralCandidates(free)
    return free[0].name
