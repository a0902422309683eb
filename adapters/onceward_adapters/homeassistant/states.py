"""What is kept of an entity's state.

A secret is dropped here, as it arrives.
"""

import re
from datetime import datetime
from functools import lru_cache
from typing import Any

from msgspec import Struct

from onceward_adapters.entities import may_be_code
from onceward_adapters.homeassistant import wire

Scalar = bool | int | float | str | None

SECRET_DOMAINS = ("text", "input_text")
"""Their state may be a door code."""

_FREE_DOMAINS = ("sensor", "number", "input_number", "select", "input_select", "counter", "event")
"""Their state is whatever the integration puts there, which now and then is a code."""
_DESCRIBING = ("friendly_name", "device_class", "state_class", "unit_of_measurement")
_MAX_TEXT = 255
_SECRET_WORDS = frozenset(
    {"token", "password", "passphrase", "secret", "credential", "irk", "key", "apikey", "psk"}
    | {"code", "codes", "usercode", "pin", "passcode", "address", "picture", "url"}
)
# Private BLE Device names itself after the first digits of the identity key.
_KEY_DIGITS = re.compile(r"(?<=Private BLE Device) [0-9a-f]{6}", re.IGNORECASE)


class Seen(Struct, frozen=True, gc=False):
    """An entity's last state, without its secrets."""

    state: str | None
    """Home Assistant's word, `unavailable` and `unknown` included. None if it may be secret."""
    available: bool
    holds_code: bool
    attributes: dict[str, Scalar]
    options: tuple[str, ...]
    modes: tuple[str, ...]
    members: tuple[str, ...]
    changed_at_ms: int
    updated_at_ms: int


def keep(state: wire.State, now_ms: int) -> Seen:
    """The part of a state that is safe to hold."""
    given = state.attributes
    is_secret = domain_of(state.entity_id) in SECRET_DOMAINS
    holds_code = is_secret or _holds_code(state)
    return Seen(
        state=None if holds_code else state.state[:_MAX_TEXT],
        available=state.state != "unavailable",
        holds_code=holds_code,
        attributes={
            name: text(value) if isinstance(value, str) else value
            for name, value in given.items()
            if not isinstance(value, list | dict) and not _is_secret(name)
            if not holds_code or name in (("friendly_name",) if is_secret else _DESCRIBING)
        },
        options=_strings(given.get("options")),
        modes=_strings(given.get("supported_color_modes") or given.get("hvac_modes")),
        members=_strings(given.get("group_entities") or given.get("entity_id")),
        changed_at_ms=_time_ms(state.last_changed, now_ms),
        updated_at_ms=_time_ms(state.last_updated, now_ms),
    )


def domain_of(entity_id: str) -> str:
    """The `light` of `light.lamp`."""
    return entity_id.partition(".")[0]


def text(value: Any) -> str:
    """A name or label, bounded and on one line. Empty if there is none."""
    if not isinstance(value, str | int | float):
        return ""
    line = _KEY_DIGITS.sub("", str(value)[:_MAX_TEXT])
    if not line.isprintable():
        line = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", line)
    return line.strip()


def _holds_code(state: wire.State) -> bool:
    domain, given = domain_of(state.entity_id), state.attributes
    if domain not in _FREE_DOMAINS:
        return False
    # An event's state is only its time, and a select is as secret as any of its options.
    shown = text(given.get("event_type")) if domain == "event" else state.state[:_MAX_TEXT]
    return may_be_code(
        " ".join((shown, *_strings(given.get("options")))),
        f"{state.entity_id} {text(given.get('friendly_name'))}",
        unit=text(given.get("unit_of_measurement")),
        is_statistic=bool(given.get("state_class")),
    )


@lru_cache(maxsize=4096)
def _is_secret(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return any(word.lower() in _SECRET_WORDS for word in words)


def _strings(value: Any) -> tuple[str, ...]:
    return tuple(v for v in value if isinstance(v, str)) if isinstance(value, list) else ()


def _time_ms(moment: datetime | None, default_ms: int) -> int:
    return int(moment.timestamp() * 1000) if moment else default_ms
