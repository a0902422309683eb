"""Finds every place where firmware YAML sends Home Assistant an action call or an event."""

import re
from collections.abc import Iterator

from msgspec import Struct

from onceward_plugins.events.firmware.reader import VARIABLE
from onceward_plugins.events.firmware.tree import Place, Text, Tree, child, tag_of

# These `platform: homeassistant` entities call an action whenever the firmware sets them.
_MIRRORS = {
    "button": "button.press",
    "number": "number.set_value",
    "select": "select.select_option",
    "switch": "homeassistant.turn_on",
    "text": "text.set_value",
}
_OTHER_CODE = ("external_components", "includes", "includes_c", "libraries")
_CPP = re.compile(
    r"""//[^\n]* | /\*.*?(?:\*/|\Z) | "(?:[^"\\\n]|\\.)*+"? | '(?:[^'\\\n]|\\.)'
    | \b(?P<call>(?:call|send)_homeassistant_(?:service_call|service|action)
                 |fire_homeassistant_event)
      \s*+\(\s*+(?:"(?P<name>[^"\\\n]*+)"(?=\s*[,)]))?""",
    re.VERBOSE | re.DOTALL,
)


class Call(Struct, frozen=True):
    """One place where the firmware calls an action or emits an event."""

    place: Place
    is_event: bool
    name: str | None
    """None if it is only known when the firmware runs."""
    data: dict[str, str | None] | None = None
    """None where a lambda or a secret gives the data, or one value of it."""
    templated: bool = False
    is_raw: bool = False
    """C++ sends a request that it has built itself, which may be either a call or an event."""


def calls(firmware: Tree) -> Iterator[Call]:
    """Those in automations and lambdas, and those that a mirrored entity makes when it is set."""
    for section, action in _MIRRORS.items():
        entities = child(firmware, section)
        for entity in entities if isinstance(entities, list) else [entities]:
            platform = child(entity, "platform")
            if isinstance(platform, Text) and platform == "homeassistant":
                yield Call(platform.place, False, action)
    yield from _within(firmware, "")


def unread_parts(firmware: Tree) -> Iterator[tuple[Place, str]]:
    """Code outside the YAML, and keys that only look like ESPHome's. Either may hide a call."""
    for section in (firmware, child(firmware, "esphome")):
        for key, value in section.items() if isinstance(section, dict) else ():
            if key in _OTHER_CODE and value:
                yield key.place, f"The code under {key} is not read, and may send events or calls."
    yield from _misspaced(firmware)


def _misspaced(tree: Tree) -> Iterator[tuple[Place, str]]:
    """YAML takes a no-break space for a letter, so such a line is read as something else."""
    if isinstance(tree, dict | list):
        for each in (*tree, *(tree.values() if isinstance(tree, dict) else ())):
            yield from _misspaced(each)
    elif tree and re.search(r"\A-?\xa0|:\xa0", tree) and not tag_of(tree):
        yield tree.place, "This line has a no-break space where YAML needs a plain one."


def literal(tree: Tree) -> str | None:
    """The text, provided that it is the same when the firmware runs."""
    if not isinstance(tree, Text) or tree.tag == "!literal":
        return tree if isinstance(tree, Text) else None
    return None if tree.tag or "${" in tree or VARIABLE.search(tree) else str(tree)


def _within(tree: Tree, parent: str) -> Iterator[Call]:
    if isinstance(tree, dict):
        for key, value in tree.items():
            if call := _step(key, value):
                yield call
            yield from _within(value, key)
    elif isinstance(tree, list):
        for item in tree:
            yield from _within(item, parent)
    elif tree and (tag_of(tree) == "!lambda" or parent.endswith("lambda")):
        yield from _in_lambda(tree)


def _step(key: Text, body: Tree) -> Call | None:
    if key == "homeassistant.tag_scanned":
        return Call(key.place, True, "esphome.tag_scanned", {"tag_id": None})
    if key not in ("homeassistant.action", "homeassistant.service", "homeassistant.event"):
        return None
    name = child(body, "action") or child(body, "service") or child(body, "event") or body
    given = child(body, "data") or {}
    return Call(
        key.place,
        key == "homeassistant.event",
        literal(name),
        {str(k): literal(v) for k, v in given.items()} if isinstance(given, dict) else None,
        bool(child(body, "data_template") or child(body, "variables")),
    )


def _in_lambda(code: Text) -> Iterator[Call]:
    line, counted = code.place.line, 0
    for match in _CPP.finditer(code):
        if match["call"]:
            line, counted = line + code.count("\n", counted, match.start()), match.start()
            place = Place(code.place.file, line)
            name = match["name"] and literal(Text.at(match["name"], place))
            verb = match["call"].partition("_")[0]
            yield Call(place, verb == "fire", name, is_raw=verb == "send")
