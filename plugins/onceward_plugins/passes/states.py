"""The states of one code in one lock, and the table of moves between them. It does no I/O.

A code that may have been sent keeps its slot until the slot is seen empty or holding another code.
A read-back can lag, so `empty` counts only once the code was seen there or a clear was accepted.
"""

from enum import StrEnum
from typing import Literal

from onceward_capabilities.locks import Reading

MAX_SETS = 3
MAX_CLEARS = 5

Event = (
    Reading
    | Literal["claimed", "spent", "over", "cleared", "copy", "restored", "retry", "dismiss"]
    | Literal["renew", "gone"]
)


class State(StrEnum):
    """Where a pass's code stands in one lock."""

    WAITING = "waiting"
    """It has no slot, and is not in the lock."""
    UNSURE = "unsure"
    """It was waiting before a restore or lost data, and may have been set since."""
    SETTING = "setting"
    SET = "set"
    MISSING = "missing"
    """The lock never took it, has lost it, or has it switched off."""
    ENDING = "ending"
    """It must go, and an empty slot proves nothing yet."""
    CLEARING = "clearing"
    COPIED = "copied"
    """It should be gone, but someone put it in another slot, which is only watched."""
    REMOVED = "removed"
    REPLACED = "replaced"
    """Someone else put another code in its slot."""
    DISMISSED = "dismissed"
    """The owner said that it is gone."""
    UNUSED = "unused"


def _seen(state: State) -> dict[Event, State]:
    # A masked value is no mismatch: the slot was empty when this code took it.
    return {"match": state, "masked": state, "differs": State.REPLACED}


MOVES: dict[State, dict[Event, State]] = {
    State.WAITING: {
        "claimed": State.SETTING,
        "match": State.SET,
        "over": State.UNUSED,
        "gone": State.REMOVED,
        "copy": State.COPIED,
        "restored": State.UNSURE,
    },
    State.UNSURE: {"match": State.SET, "empty": State.WAITING, "dismiss": State.DISMISSED},
    State.SETTING: {**_seen(State.SET), "spent": State.MISSING, "over": State.ENDING},
    State.SET: {
        **_seen(State.SET),
        "empty": State.MISSING,
        "inactive": State.MISSING,
        "over": State.ENDING,
    },
    State.MISSING: {**_seen(State.SET), "retry": State.SETTING, "over": State.ENDING},
    State.ENDING: {
        **_seen(State.CLEARING),
        "inactive": State.CLEARING,
        "cleared": State.CLEARING,
        "copy": State.COPIED,
        "retry": State.ENDING,
        "dismiss": State.DISMISSED,
    },
    State.CLEARING: {
        **_seen(State.CLEARING),
        "inactive": State.CLEARING,
        "empty": State.REMOVED,
        "copy": State.COPIED,
        "retry": State.CLEARING,
        "dismiss": State.DISMISSED,
    },
    State.COPIED: {
        **_seen(State.COPIED),
        "empty": State.REMOVED,
        "copy": State.COPIED,
        "dismiss": State.DISMISSED,
    },
    State.REMOVED: {"retry": State.WAITING, "renew": State.WAITING},
    State.REPLACED: {"retry": State.WAITING, "renew": State.WAITING},
    State.DISMISSED: {"renew": State.WAITING},
    State.UNUSED: {"retry": State.WAITING, "renew": State.WAITING},
}

LEAVING = frozenset({State.ENDING, State.CLEARING})
HOLDING = LEAVING | {State.SETTING, State.SET, State.MISSING}
"""The states in which the slot belongs to this code."""
LINGERING = LEAVING | {State.COPIED}
"""The states in which it should be gone, and has not been seen to go."""
OPEN = HOLDING | {State.WAITING, State.UNSURE, State.COPIED}


def after(state: State, event: Event) -> State:
    """The state that an event leads to. An event that a state has no move for changes nothing."""
    return MOVES[state].get(event, state)


def next_step(state: State, sets: int, clears: int) -> Literal["set", "clear", "give up"] | None:
    """What is due once a fresh reading has been applied. The counts are of jobs that were sent."""
    if state is State.SETTING:
        return "set" if sets < MAX_SETS else "give up"
    if state in LEAVING and clears < MAX_CLEARS:
        return "clear"
    return None
