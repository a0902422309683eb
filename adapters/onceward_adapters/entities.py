"""What every adapter says of an entity, whichever provider it comes through.

No provider marks the sensor, number or select that holds a code. So a state is hidden if its name
or its shape suggests one. If it has a unit, and so seems a measurement, both must.
"""

import re
from functools import lru_cache

BUTTON = "It is a button: the gateway cannot see what it does, and it may open a door."

_CODE_WORD = re.compile(
    r".*[ck]odes?|(user)?pins?|pass(word|wort|phrase|key)|keypad|combination|otp|totp"
    r"|secret|token|credential|irk|psk|(api)?key|rfid|nfc|wiegand"
)
# A whole number of four digits or more that is no part of a date, a time or a decimal.
_DIGITS = re.compile(r"(?<![0-9])(?<![0-9][-:./])[0-9]{4,}(\.0+)?(?![0-9]|[-:./][0-9])")


@lru_cache(maxsize=16_384)
def _names_a_code(name: str) -> bool:
    """Whether a name, such as `sensor.front_door_pin_2`, has a word for a code."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)
    return any(_CODE_WORD.fullmatch(word.lower()) for word in words)


def may_be_code(state: str, name: str, *, unit: str, is_statistic: bool) -> bool:
    """`is_statistic` is whether the provider keeps long-term figures of it, as of a counter."""
    if unit and not _names_a_code(unit):
        return _names_a_code(name) and _DIGITS.search(state) is not None
    return _names_a_code(name) or (not is_statistic and _DIGITS.search(state) is not None)
