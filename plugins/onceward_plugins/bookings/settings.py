"""The settings under `[plugins.bookings]`.

A feed's address lets anyone read its bookings, so it is a secret file and no message repeats it.
"""

from datetime import timedelta
from typing import Annotated, Any

from msgspec import Meta

from onceward import SecretFile, Settings, parse_time_of_day
from onceward_plugins.bookings.fetching import checked_address

CalendarName = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,39}\Z",
        description="Use up to 40 letters, digits, - and _.",
    ),
]
TargetName = Annotated[
    str,
    Meta(
        pattern=r"\A[\w.-]{1,64}/[^\s*,/]{1,255}\Z",
        description="Name one target, like home/light.lamp.",
    ),
]
Phrases = Annotated[
    tuple[Annotated[str, Meta(pattern=r"\w", max_length=100)], ...], Meta(max_length=50)
]

MESSAGE = (
    "Hello {name}, your stay is from {start} until {end}.\n"
    "Your door code is {code}.\n"
    "Your page for the stay: {link}"
)


class Rules(Settings, frozen=True, kw_only=True):
    """Which events are stays, and when an all-day one starts and ends."""

    check_in: Any = "15:00"
    check_out: Any = "11:00"
    titles: Phrases = ()
    ignore_titles: Phrases = ()
    max_nights: Annotated[int, Meta(ge=1, le=365)] = 45

    def __post_init__(self) -> None:
        for key in ("check_in", "check_out"):
            try:
                parse_time_of_day(getattr(self, key))
            except ValueError as error:
                raise ValueError(f"{key}: {error}") from None

    @property
    def hours(self) -> tuple[timedelta, timedelta]:
        """Check-in and check-out, from midnight."""
        return parse_time_of_day(self.check_in), parse_time_of_day(self.check_out)


class Bounds(Settings, frozen=True, kw_only=True):
    """The numbers that a guest may choose from."""

    min: int | float | None = None
    max: int | float | None = None

    def __post_init__(self) -> None:
        if self.min is None and self.max is None:
            raise ValueError("give a min, a max or both")
        if self.min is not None and self.max is not None and not self.min <= self.max:
            raise ValueError("the min is above the max")


class Calendar(Rules, frozen=True, kw_only=True):
    """One calendar, and what each of its guests gets."""

    url_file: SecretFile | None = None
    entity: TargetName | None = None
    poll_s: Annotated[float, Meta(ge=1, le=86_400)] = 300
    absent_s: Annotated[float, Meta(ge=1, le=30 * 86_400)] = 6 * 3600
    targets: Annotated[tuple[TargetName, ...], Meta(max_length=64)] = ()
    ranges: dict[TargetName, dict[str, Bounds]] = {}
    remote_entry: Annotated[tuple[TargetName, ...], Meta(max_length=32)] = ()
    locks: Annotated[tuple[TargetName, ...], Meta(max_length=32)] = ()
    message: Annotated[str, Meta(max_length=2000)] = MESSAGE

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.url_file is None) == (self.entity is None):
            raise ValueError("give either url_file or entity")
        if self.url_file:
            try:
                checked_address(self.url_file.text)
            except ValueError as error:
                raise ValueError(f"url_file: {error}") from None
        if self.entity and not self.entity.partition("/")[2].startswith("calendar."):
            raise ValueError("entity: name a calendar, like home/calendar.flat")
        if not (self.targets or self.locks or self.remote_entry):
            raise ValueError("give its guests some targets or locks")
        if stray := self.ranges.keys() - set(self.targets):
            raise ValueError(f"ranges: {min(stray)} is not among the targets")


class BookingSettings(Settings, frozen=True, kw_only=True):
    """`[plugins.bookings]`."""

    calendars: Annotated[dict[CalendarName, Calendar], Meta(max_length=50)] = {}
