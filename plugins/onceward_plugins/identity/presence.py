"""Decides whether someone is home, from their trackers, their face and their taps.

The answer is true, false or unknown. Not knowing is never reported as away.
"""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from onceward_plugins.identity.people import Person
from onceward_plugins.identity.settings import IdentitySettings

_FOR_EVER_MS = 2**62


class Reading(Struct, frozen=True):
    """Whether one person is home now, and on what evidence."""

    home: bool | None
    source: Literal["device", "face", "manual"] | None = None
    sighted_until_ms: int = 0
    """How long this evidence counts as seeing them, if nothing replaces it."""
    lapsed_at_ms: int = 0
    """When a tap on Home ceased to be believed."""


def read(
    person: Person,
    devices_home: Collection[bool | None],
    face_at_ms: int | None,
    now_ms: int,
    settings: IdentitySettings,
) -> Reading:
    """Weigh the evidence. `devices_home` has each tracker that ever reported, None if silent."""
    if any(devices_home):
        return Reading(True, "device", _FOR_EVER_MS)
    by_hand = None if person.identifiers else person.manual_home
    # Nobody may ever tap Away, so Home is believed only for as long as a visit may stay open.
    believed_until_ms = person.manual_at_ms + settings.max_open_ms
    if by_hand and now_ms < believed_until_ms:
        return Reading(True, "manual", believed_until_ms)
    if face_at_ms is not None:
        recent = 0 <= now_ms - face_at_ms < settings.face_presence_window_seconds * 1000
        if recent and not (by_hand is False and person.manual_at_ms > face_at_ms):
            return Reading(True, "face", face_at_ms)
    if by_hand is False:
        return Reading(False, "manual")
    # One silent phone may well be the one in their pocket.
    if devices_home and None not in devices_home:
        return Reading(False, "device")
    return Reading(None, lapsed_at_ms=believed_until_ms if by_hand else 0)
