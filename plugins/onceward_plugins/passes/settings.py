"""The settings under `[plugins.passes]`.

A code goes only into a slot that the owner has reserved here.
"""

from typing import Annotated

from msgspec import Meta

from onceward import Settings

Slot = Annotated[int, Meta(ge=1, le=65_535)]
OneTarget = Annotated[
    str,
    Meta(
        pattern=r"^[\w.-]{1,64}/[^\s*,/]{1,255}\Z",
        description="Name one device, like home/lock.front_door.",
    ),
]
Listed = Annotated[tuple[OneTarget, ...], Meta(max_length=500)]
CredentialName = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z")]


class Manager(Settings, frozen=True, kw_only=True):
    """What one pass manager's passes may hold."""

    targets: Listed = ()
    locks: Listed = ()
    """They may get a door code."""
    remote_entry: Listed = ()
    """They may be unlocked or opened from the guest's page."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.targets, *self.locks, *self.remote_entry)))


class ReservedLock(Settings, frozen=True, kw_only=True):
    """A lock, and the slots that the owner sets aside in it for guests."""

    target: OneTarget
    slots: Annotated[
        tuple[Slot, ...],
        Meta(min_length=1, max_length=250, description="List its spare slots, like [8, 9, 10]."),
    ]

    def __post_init__(self) -> None:
        if len(set(self.slots)) < len(self.slots):
            raise ValueError("a slot is listed twice")


class PassSettings(Settings, frozen=True, kw_only=True):
    locks: Annotated[tuple[ReservedLock, ...], Meta(max_length=32)] = ()
    code_length: Annotated[int, Meta(ge=4, le=10)] = 6
    retry_s: Annotated[float, Meta(ge=0.05, le=3600)] = 30.0
    managers: Annotated[dict[CredentialName, Manager], Meta(max_length=100)] = {}

    def __post_init__(self) -> None:
        if len({lock.target for lock in self.locks}) < len(self.locks):
            raise ValueError("a lock is listed twice; give it one list of slots")
