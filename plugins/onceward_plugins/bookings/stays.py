"""A stay, which is one guest's booking as the gateway knows it, and the questions about one.

A stay has at most one pass, for good. So a code can reach another guest only if a stay does.
"""

from datetime import date, datetime, tzinfo
from hashlib import sha256
from typing import Literal

from msgspec import Struct

from onceward import canonical_json
from onceward_plugins.bookings.entries import Entry

Answer = Literal["same", "another", "several", "keep", "end", "renew"]


class Stay(Struct, frozen=True, kw_only=True):
    """`entry` has its dates and its guest, as last agreed with the calendar."""

    id: str
    entry: Entry
    closed: Literal["", "owner", "calendar"] = ""
    """Who ended it. A closed stay is remembered so that it gets no second pass."""
    overruled: bool = False
    """The owner wants a pass for it, although the rules see no stay."""
    misses: int = 0
    """How many readings in a row have lacked it, up to the number that counts."""
    missing_since_ms: int | None = None
    kept: bool = False
    """The owner has said that it stands, although the calendar lacks it."""
    doubted: bool = False
    """It waits for the owner to say whose some booking is. Time alone never answers that."""

    def is_running(self, now_ms: int) -> bool:
        """Whether its guest may have arrived, and is not yet due to leave."""
        return self.entry.starts_at_ms <= now_ms < self.entry.ends_at_ms


class Question(Struct, frozen=True):
    """Something that only the owner can settle. Until then, the passes stay as they are.

    - `whose`: the entry may be one of these stays' guests, or another.
    - `missing`: the stay is not in the calendar, and absence alone may not end it.
    - `back`: the stay was ended because it was gone or cancelled, and is here again.
    """

    kind: Literal["whose", "missing", "back"]
    stays: tuple[Stay, ...]
    entry: Entry | None = None

    @property
    def id(self) -> str:
        """Changes with what is asked, so that an answer from an old page settles nothing."""
        shown = self.entry and (self.entry.starts_at_ms, self.entry.ends_at_ms, self.entry.title)
        return _short([self.kind, [each.id for each in self.stays], shown])

    @property
    def answers(self) -> tuple[Answer, ...]:
        """What the owner may say."""
        if self.entry is None:
            return "keep", "end"
        if self.kind == "back":
            return "renew", "end"
        offered: dict[Answer, bool] = {
            "same": len(self.stays) == 1,
            "several": bool(self._changes_ms),
            "another": True,
        }
        return tuple(answer for answer, is_offered in offered.items() if is_offered)

    def turnovers(self, zone: tzinfo) -> set[date]:
        """The days on which the guests change, if the entry is several bookings."""
        return {datetime.fromtimestamp(at / 1000, zone).date() for at in self._changes_ms}

    @property
    def _changes_ms(self) -> list[int]:
        """The arrivals and departures inside an entry that may be several bookings."""
        if not (self.entry and self.entry.may_merge):
            return []
        ends = (
            at for each in self.stays for at in (each.entry.starts_at_ms, each.entry.ends_at_ms)
        )
        return [at for at in ends if self.entry.starts_at_ms < at < self.entry.ends_at_ms]


def entry_id(entry: Entry) -> str:
    """Names an entry in a form. It outlasts a site that gives new ids at every reading."""
    return _short([entry.starts_at_ms, entry.ends_at_ms, entry.title])


def _short(value: object) -> str:
    return sha256(canonical_json(value)).hexdigest()[:16]
