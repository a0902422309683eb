"""Which stored grant each grant of the configuration file carries on. It is pure.

A grant with no name is known by what it says, never by its place in the file. Where an edit could
be read in two ways, it carries on every grant that it may have been, so no spent use comes back.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from onceward.canonical import canonical_json
from onceward.model.grant import Grant, GrantSet

FILE_GRANTS = "file:"


class Earlier(Struct, frozen=True):
    """A set that is in the file as it was last read, or that once was."""

    id: str
    wording: GrantSet | None
    """None if it left the file before wordings were kept."""
    in_file: bool
    used: int


class Successor(Struct):
    grant_set: GrantSet
    """With the id that it is stored under."""
    carries_on: list[Earlier] = []


class _Likeness(IntEnum):
    """What two wordings share, the most first."""

    EVERYTHING = 0
    TERMS = 1
    VALUES = 2
    TARGETS = 3
    A_TARGET = 4


def unnamed_id(grant: Grant) -> str:
    """How the id of a grant with no name starts. Its values are left out: one may be a code."""
    allows = msgspec.json.encode([grant.who, grant.capability, sorted(grant.targets)])
    return FILE_GRANTS + hashlib.sha256(allows).hexdigest()[:12]


def is_named(grant_set: GrantSet) -> bool:
    return _stem(grant_set.id) != unnamed_id(grant_set.grants[0])


def free_id(grant: Grant, taken: set[str]) -> str:
    """Take an id that no set has had, so that an old receipt never names another grant."""
    stem = unnamed_id(grant)
    ids = (stem + f".{number}" * (number > 1) for number in count(1))
    found = next(each for each in ids if each not in taken)
    taken.add(found)
    return found


def same_terms(one: GrantSet, other: GrantSet) -> bool:
    return _likeness(one, other) <= _Likeness.TERMS


def successors(
    wanted: Sequence[GrantSet], earlier: Sequence[Earlier], taken: set[str]
) -> list[Successor]:
    """Match the file's sets with stored ones. `taken` has every id in use, and gains new ones."""
    found = [Successor(each) for each in wanted]
    names = {each.id for each in wanted if is_named(each)}
    # The most used come first, so that of two twins the spent one is the one that stays.
    free = sorted((each for each in earlier if each.id not in names), key=lambda each: -each.used)
    kept = names & {each.id for each in earlier if each.in_file}
    waiting = [each for each in found if each.grant_set.id not in kept]

    _match(waiting, [each for each in free if each.in_file])
    unnamed = [each for each in waiting if each.grant_set.id not in names]
    edited = [
        each
        for each in unnamed
        if not any(same_terms(each.grant_set, _worded(was)) for was in each.carries_on)
    ]
    _match(edited, [each for each in free if each.wording and not each.in_file])
    unworded = [each for each in free if not each.wording]
    reused: set[str] = set()
    for each in unnamed:
        (grant,) = each.grant_set.grants
        stem = unnamed_id(grant)
        each.carries_on = each.carries_on or [was for was in unworded if _stem(was.id) == stem]
        own = (was.id for was in each.carries_on if _stem(was.id) == stem)
        set_id = next((one for one in own if one not in reused), None) or free_id(grant, taken)
        reused.add(set_id)
        each.grant_set = replace(each.grant_set, id=set_id)
    return found


def _match(waiting: Sequence[Successor], earlier: Sequence[Earlier]) -> None:
    """Give each the earlier sets that it is most like, among those that no other is more like."""
    pairs: dict[_Likeness, dict[int, list[Earlier]]] = defaultdict(lambda: defaultdict(list))
    for index, was in _sharing_a_target(waiting, earlier):
        likeness = _likeness(waiting[index].grant_set, _worded(was))
        if _may_carry_on(waiting[index], was, likeness):
            pairs[likeness][index].append(was)
    matched: set[int] = set()
    claimed: set[str] = set()
    for likeness in sorted(pairs):
        claimed_before = set(claimed)
        for index, candidates in pairs[likeness].items():
            if likeness is _Likeness.EVERYTHING:
                chosen = [was for was in candidates if was.id not in claimed][:1]
            else:
                chosen = [was for was in candidates if was.id not in claimed_before]
            if chosen and index not in matched:
                matched.add(index)
                claimed.update(was.id for was in chosen)
                waiting[index].carries_on += chosen


def _may_carry_on(successor: Successor, was: Earlier, likeness: _Likeness) -> bool:
    named = is_named(successor.grant_set), is_named(_worded(was))
    if any(named):
        # Adding or dropping a name changes nothing else. Another name makes another grant.
        return not all(named) and was.in_file and likeness <= _Likeness.TERMS
    if was.in_file:
        return True
    return likeness <= (_Likeness.TERMS if successor.carries_on else _Likeness.VALUES)


def _sharing_a_target(
    waiting: Sequence[Successor], earlier: Sequence[Earlier]
) -> Iterator[tuple[int, Earlier]]:
    places: dict[tuple[str, str, str], list[int]] = defaultdict(list)
    for index, each in enumerate(waiting):
        for key in reach(each.grant_set):
            places[key].append(index)
    for was in earlier:
        for index in sorted({i for key in reach(_worded(was)) for i in places.get(key, ())}):
            yield index, was


def reach(grant_set: GrantSet) -> set[tuple[str, str, str]]:
    """Each caller, capability and target name that a set brings together."""
    return {(each.who, each.capability, name) for each in grant_set.grants for name in each.targets}


def _likeness(one: GrantSet, other: GrantSet) -> _Likeness:
    (mine,), (theirs,) = one.grants, other.grants
    if set(mine.targets) != set(theirs.targets):
        return _Likeness.A_TARGET
    if _values(mine) != _values(theirs):
        return _Likeness.TARGETS
    if replace(one, id=other.id, grants=other.grants, note=other.note) != other:
        return _Likeness.VALUES
    return _Likeness.EVERYTHING if one.note == other.note else _Likeness.TERMS


def _values(grant: Grant) -> Grant:
    """The grant without the order of its lists."""
    listed = {k: tuple(sorted(map(canonical_json, v))) for k, v in grant.arguments.items()}
    return replace(grant, targets=(), arguments=listed)


def _worded(was: Earlier) -> GrantSet:
    assert was.wording
    return was.wording


def _stem(set_id: str) -> str:
    return set_id.partition(".")[0]
