"""Parsing the TOML that people write. Text that would cost too much to parse is refused first."""

import re
import tomllib
from typing import Any

from onceward.config.lookalikes import name_lookalike

_MAX_KEY_PARTS = 16
_MAX_NESTING = 64
_MAX_CONTAINERS = 300_000

# Each may be left open, so that no text is scanned twice.
_STRINGS_AND_COMMENTS = re.compile(
    r'''"""(?:[^"\\]++|\\.?|"(?!""))*+"{0,5}'''
    r"""|'''(?:[^']++|'(?!''))*+'{0,5}"""
    r"""|"(?:[^"\\\n]++|\\.?)*+"?|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)
_LONG_KEY = re.compile(rf"(?:\.[^.=,\n]*+){{{_MAX_KEY_PARTS}}}")
_TOO_DEEP = "its values are nested too deeply"


def parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML within bounded time and memory. Raises ValueError with the cause."""
    # tomllib's cost grows with the square of a key's parts, and each table takes about 1 KB.
    bare = _STRINGS_AND_COMMENTS.sub("", text)
    if sum(map(bare.count, ".[{")) > _MAX_CONTAINERS:
        raise ValueError(f"it has more than {_MAX_CONTAINERS:,} tables, lists and decimals")
    if _LONG_KEY.search(bare):
        raise ValueError(f"a key has more than {_MAX_KEY_PARTS} dotted parts")
    try:
        table = tomllib.loads(text)
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    except ValueError as error:
        raise ValueError(f"this is not valid TOML: {error}. {_advice(text, error)}") from None
    level: list[Any] = [table]
    for _ in range(_MAX_NESTING):
        inside = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inside for item in items if isinstance(item, dict | list)]
    if level:
        raise ValueError(_TOO_DEEP)
    return table


def _advice(text: str, error: ValueError) -> str:
    if re.search(r"\r(?!\n)", text):
        return "A line ends in a carriage return alone. Save the file with LF or CRLF line endings"
    at = re.search(r"\(at line (\d+)", str(error))
    named = name_lookalike(text, int(at[1]) if at else text.count("\n") + 1)
    return named.rstrip(".") or "Text and times go in straight double quotes, and paths use /"
