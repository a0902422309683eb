"""Parses a script's YAML file into a `Document`, within limits.

No tag constructs anything, and no scalar is guessed at.
"""

import re
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent, NodeEvent
from ruamel.yaml.nodes import MappingNode, Node, SequenceNode

from onceward import name_lookalike
from onceward_plugins.scripts.document import Bare, Document, Ineligible, child, without_codes

MAX_DEPTH = 16
MAX_VALUES = 4096
"""An alias counts as all that it stands for."""

_ID = re.compile(r"[a-z0-9_]{1,64}")
_TAG = "tag:yaml.org,2002:"
_SCALARS = {_TAG + kind for kind in ("bool", "int", "float", "null", "timestamp", "value")}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def parse(text: str) -> Document:
    """Raises `Ineligible`."""
    try:
        _measure(text)
        root = _reader().compose(text)
    except MarkedYAMLError as error:
        # The whole message quotes the line, and the problem alone may quote a word.
        problem = without_codes(re.sub(r" (['\"]).{3,}\1", "", str(error.problem)))
        line = error.problem_mark.line + 1
        if "another document" in problem:
            problem = "a second one starts here. Remove the `---`, and any other script below it"
        reason = f"This is not one valid YAML document: {problem}. {_unseen(text, line)}"
        raise Ineligible("", reason.strip(), line) from None
    except (YAMLError, AssertionError, ValueError, OverflowError):
        raise Ineligible("", "This is not YAML: it has a stray character or directive.") from None
    walk = _Walk()
    return Document(root and walk.value(_script_in(root), "", 1), walk.lines, text)


def _script_in(root: Node) -> Node:
    """One that is copied from scripts.yaml sits under its id, and in a package under `script`."""
    entries = _entries(root)
    sections = [node for key, (_, node) in entries.items() if key.split(" ")[0] == "script"]
    if len(sections) == 1 and not _is_script(sections[0]):
        entries = _entries(sections[0])  # A package's other sections are no part of its script.
    scripts = [(key, node) for key, node in entries.values() if _is_script(node)]
    if _is_script(root) or not scripts:
        return root
    if len(entries) == 1:
        return scripts[0][1]
    name = scripts[0][0].value
    reason = "A file is one script, and this has more. Save each in a file of its own"
    if _ID.fullmatch(name):
        reason += f", or approve Home Assistant's own by its entity id, such as script.{name}"
    surplus = next(key for key, _ in entries.values() if key is not scripts[0][0])
    raise Ineligible(
        surplus.value if _ID.fullmatch(surplus.value) else "",
        f"{reason}.",
        surplus.start_mark.line + 1,
    )


def _entries(node: Node) -> dict[str, tuple[Node, Node]]:
    """Each key and value of a mapping. It is empty if a key is wrong, which the walk reports."""
    pairs = node.value if node.tag == _TAG + "map" and isinstance(node, MappingNode) else []
    entries = {key.value: (key, item) for key, item in pairs if isinstance(key.value, str)}
    return entries if len(entries) == len(pairs) else {}


def _is_script(node: Node) -> bool:
    keys = [key.value for key, _ in node.value] if isinstance(node, MappingNode) else []
    return any(key in keys for key in ("sequence", "use_blueprint", "<<"))


def _reader() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)  # As in Home Assistant.
    yaml.composer.warn_double_anchors = False  # The warning would print a line of the file.
    return yaml


def _measure(text: str) -> None:
    """Stop at a limit while reading, since composing all of such a file would take seconds."""
    depth = values = 0
    for event in _reader().parse(text):
        depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
        values += isinstance(event, NodeEvent)
        _check_limits(depth, values)


def _check_limits(depth: int, values: int) -> None:
    if depth > MAX_DEPTH:
        raise Ineligible("", f"The YAML is nested more than {MAX_DEPTH} levels deep.")
    if values > MAX_VALUES:
        raise Ineligible("", f"The YAML has over {MAX_VALUES:,} keys and values, aliases included.")


def _unseen(text: str, line: int) -> str:
    """The likely cause of a syntax error that nobody can see. It may be on an earlier line."""
    found = re.search(r"[\t\xa0]", text)
    if found is None:
        return name_lookalike(text, line)
    line = text.count("\n", 0, found.start()) + 1
    return f"Line {line} has a tab or a no-break space. Use plain spaces."


class _Walk:
    """Turns YAML nodes into plain values, counting them and noting each path's line."""

    def __init__(self) -> None:
        self.lines: dict[str, int] = {}
        self._values = 0

    def value(self, node: Node, path: str, depth: int) -> Any:
        line = self.lines.setdefault(path, node.start_mark.line + 1)
        self._values += 1
        _check_limits(depth, self._values)
        if isinstance(node, MappingNode) and node.tag == _TAG + "map":
            return self._mapping(node, path, depth)
        if isinstance(node, SequenceNode) and node.tag == _TAG + "seq":
            return [
                self.value(item, f"{path}[{index}]", depth + 1)
                for index, item in enumerate(node.value)
            ]
        if isinstance(node.value, str) and node.tag == _TAG + "str":
            return _text(node.value, path, line)
        if isinstance(node.value, str) and node.tag in _SCALARS:
            return _bare(_text(node.value, path, line))
        raise Ineligible(
            path, "Tags such as !secret and !include are not read. Write the value itself.", line
        )

    def _mapping(self, node: MappingNode, path: str, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in node.value:
            line = key.start_mark.line + 1
            self._values += 1
            if not isinstance(key.value, str):
                raise Ineligible(path, "A key must be text. Put a template in quotes.", line)
            if key.tag == _TAG + "merge":
                for base in item.value if isinstance(item, SequenceNode) else [item]:
                    if not isinstance(base, MappingNode):
                        raise Ineligible(path, "Only mappings can be merged with <<.", line)
                    merged = self.value(base, path, depth + 1) | merged
                continue
            inner = child(path, key.value)
            if key.value in own:
                raise Ineligible(inner, "This key is given twice. Remove one.", line)
            self.lines[inner] = line
            own[_text(key.value, path, line)] = self.value(item, inner, depth + 1)
        return merged | own


def _text(text: str, path: str, line: int) -> str:
    if re.search(r"[\ud800-\udfff]", text):
        raise Ineligible(path, "This escape is half a character. Write the character.", line)
    return text


def _bare(text: str) -> Bare | str:
    word = text.lower()
    if word in ("y", "n"):
        return text  # YAML 1.1 has these as Booleans, but Home Assistant does not.
    if word in _BOOLEANS:
        return Bare(text, _BOOLEANS[word])
    if word in ("", "~", "null"):
        return Bare(text, None)
    if number := re.fullmatch(r"(?:-?(?:0|[1-9][0-9]{0,14})|(?=\.[0-9]))(\.[0-9]{0,15})?", text):
        return Bare(text, float(text) if number[1] else int(text))
    return Bare(text, text)
