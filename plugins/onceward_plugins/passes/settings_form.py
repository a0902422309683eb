"""Reserving lock slots in the console. Only a lock that the home reports can be given any."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from onceward import Host, Located, Refusal
from onceward_plugins.console import Setting, SettingsForm
from onceward_plugins.passes.model import NamedTarget
from onceward_plugins.passes.reading import LockReader

_SPAN = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")
_MAX_SLOTS = 250


class LockSlots(SettingsForm):
    """One field for each lock."""

    title = "Door codes"
    summary = "Reserve some of a lock's slots, so that a guest's pass can have a door code."
    is_optional = False

    async def notes(self, host: Host, table: Mapping[str, Any]) -> Sequence[str]:
        if not known_locks(host) and not _reserved(table):
            return ["No lock is known. Add one to your home, and see that it is connected."]
        return [
            "A lock keeps each code in a numbered slot. Give each lock's spare slots, like 8-10, "
            "one for each guest who stays at the same time. Leave out your household's own."
        ]

    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        reserved, locks = _reserved(table), known_locks(host)
        for name in reserved:  # It may be written by its identity.
            if found := host.find_target(name):
                locks.pop(found.name, None)
                locks[name] = found
        return [
            Setting(
                key=name,
                label=locks[name].target.title if name in locks else name,
                note=name if name in locks else "This lock cannot be found just now.",
                value=", ".join(map(str, reserved.get(name, ()))),
            )
            for name in {**locks, **reserved}
        ]

    async def keys(
        self, host: Host, table: Mapping[str, Any], values: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        before = _reserved(table)
        wanted = before | {name: _slots(name, text or "") for name, text in values.items()}
        for name, slots in wanted.items():
            if slots and name not in before and (found := host.find_target(name)):
                await LockReader(host).kind(NamedTarget(name, found.identity))
        rows = [{"target": name, "slots": slots} for name, slots in wanted.items() if slots]
        return {"locks": rows or None}


def _reserved(table: Mapping[str, Any]) -> dict[str, list[int]]:
    return {lock["target"]: lock["slots"] for lock in table.get("locks", ())}


def known_locks(host: Host) -> dict[str, Located]:
    found = (
        Located(provider, target)
        for provider in host.providers.values()
        for target in provider.targets.values()
        if target.traits.kind == "lock"
    )
    return {each.name: each for each in found}


def _slots(lock: str, text: str) -> list[int]:
    slots: dict[int, None] = {}
    for part in re.sub(r"\s*[-\u2013]\s*", "-", text).replace(",", " ").split():
        span = _SPAN.fullmatch(part)
        first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
        if not 0 < first <= last < first + _MAX_SLOTS - len(slots):
            detail = f"{lock}: give up to {_MAX_SLOTS} slots from 1, like 8-10 or 8, 9, 12."
            raise Refusal("INVALID_SETTINGS", detail)
        slots.update(dict.fromkeys(range(first, last + 1)))
    return list(slots)
