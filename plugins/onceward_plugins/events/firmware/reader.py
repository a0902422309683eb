"""Assembles a firmware from its includes, packages, anchors and substitutions.

What it cannot follow, it reports. Secrets are never looked up, lambdas stay text, and an expression
is never evaluated.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace
from yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from onceward import OncewardError
from onceward_plugins.events.firmware.files import MAX_DEPTH, Files, Unreadable, beside
from onceward_plugins.events.firmware.sizes import INCLUDE_COST, Sizes
from onceward_plugins.events.firmware.tree import Place, Text, Tree, merged, settled

MAX_VALUES = 1_000_000
MAX_INCLUDES = 10_000
MAX_SUBSTITUTIONS = 50_000
_CHARACTERS_PER_STEP = 64

VARIABLE = re.compile(r"\$(?:(\w+)|\{\s*(\w+)\s*\})", re.ASCII)
_YAML = "tag:yaml.org,2002:"


class Ref(Struct, frozen=True):
    """A node, with its file and the variables that its includes gave it."""

    node: Node
    file: Path
    scope: Mapping[str, "Ref"]
    depth: int = 0

    @property
    def place(self) -> Place:
        return Place(self.file, self.node.start_mark.line + 1)

    @property
    def tag(self) -> str:
        return str(self.node.tag)

    def to(self, node: Node) -> "Ref":
        return Ref(node, self.file, self.scope, self.depth + 1)


def read(path: Path) -> tuple[Tree, dict[Place, str]]:
    """The whole firmware, and why each part that is missing from it could not be read."""
    reader = _Reader()
    return reader.read(path), reader.unread


class _Reader:
    def __init__(self) -> None:
        self.unread: dict[Place, str] = {}
        self._files = Files()
        self._sizes = Sizes(self._files)
        self._substitutions: dict[str, Ref] = {}
        self._steps = self._includes = self._lookups = 0

    def read(self, path: Path) -> Tree:
        root = self._files.root(path)
        if not isinstance(root, MappingNode):
            raise OncewardError(f"{path} is not an ESPHome configuration: it has no sections.")
        whole: Tree = {}
        for sections in reversed(list(self._packages(self._weighed(Ref(root, path, {}))))):
            # ESPHome ignores keys that start with a dot. They hold anchors.
            used = {key: ref for key, ref in sections.items() if not key.startswith(".")}
            whole = merged(whole, {key: self._tree(ref) for key, ref in used.items()})
        return settled(whole)

    def _packages(self, written: Ref) -> Iterator[dict[Text, Ref]]:
        """The sections of a package, then of those under it, strongest first."""
        ref = self._resolved(written)
        sections = self._entries(ref)
        if ref and (not isinstance(ref.node, MappingNode) or "url" in sections):
            self.unread[ref.place] = "A remote or computed package is not fetched or evaluated."
            return
        for name, value in self._entries(sections.get(Text("substitutions"))).items():
            self._substitutions.setdefault(name.removeprefix("$"), value)
        inner = sections.pop(Text("packages"), None)
        yield sections
        for package in reversed(self._members(inner)):
            yield from self._packages(package)

    def _members(self, written: Ref | None) -> list[Ref]:
        ref = self._resolved(written)
        if ref is None:
            return []
        if isinstance(ref.node, SequenceNode):
            return [ref.to(node) for node in ref.node.value]
        if isinstance(ref.node, MappingNode):
            return list(self._entries(ref).values())
        if ref.tag == "!include_dir_merge_named":
            return [member for file in self._folder(ref) for member in self._members(file)]
        return self._folder(ref) if ref.tag.startswith("!include_dir_") else [ref]

    def _tree(self, written: Ref) -> Tree:
        ref = self._resolved(written)
        if ref is None:
            return None
        if isinstance(ref.node, MappingNode):
            return {key: self._tree(value) for key, value in self._own_entries(ref).items()}
        if isinstance(ref.node, SequenceNode):
            return [self._tree(ref.to(node)) for node in ref.node.value]
        if not ref.tag.startswith("!include_dir_"):
            return self._text(ref)
        files = [(each, self._tree(each)) for each in self._folder(ref)]
        if ref.tag == "!include_dir_list":
            return [tree for _, tree in files]
        if ref.tag == "!include_dir_named":
            return {Text.at(each.file.stem, ref.place): tree for each, tree in files}
        joined: Tree = None
        for _, tree in files:
            joined = merged(joined, tree)
        return joined

    def _resolved(self, ref: Ref | None) -> Ref | None:
        """What a node stands for, if it is an include or is all one variable."""
        while ref:
            self._step(ref)
            tag = ref.tag
            if tag == _YAML + "null":
                return None
            if tag == "!include":
                ref = self._included(ref)
                continue
            plain = isinstance(ref.node, ScalarNode) and tag == _YAML + "str"
            variable = VARIABLE.fullmatch(ref.node.value) if plain else None
            if not (value := variable and self._lookup(variable, ref)):
                break
            ref = value
        return ref

    def _entries(self, written: Ref | None) -> dict[Text, Ref]:
        """A mapping's keys, with those that `<<` brings in."""
        ref = self._resolved(written)
        return self._own_entries(ref) if ref else {}

    def _own_entries(self, ref: Ref) -> dict[Text, Ref]:
        entries: dict[Text, Ref] = {}
        inherited: list[Ref] = []
        for key, value in ref.node.value if isinstance(ref.node, MappingNode) else ():
            if key.tag == _YAML + "merge":
                inherited += self._merge_sources(ref.to(value))
                continue
            name = self._text(ref.to(key))
            if name in entries:
                raise OncewardError(f"{name.place}: this key is given twice. Keep one of the two.")
            entries[name] = ref.to(value)
        for source in inherited:
            entries = self._entries(source) | entries
        return entries

    def _merge_sources(self, written: Ref) -> list[Ref]:
        ref = self._resolved(written)
        if ref and isinstance(ref.node, SequenceNode):
            return [ref.to(node) for node in ref.node.value]
        if ref and isinstance(ref.node, ScalarNode):
            self.unread[ref.place] = "What is merged here is not a plain mapping."
        return [ref] if ref else []

    def _text(self, ref: Ref) -> Text:
        if not isinstance(ref.node, ScalarNode):
            raise OncewardError(f"{ref.place}: a name is needed here. Quote any {{braces}}.")

        def substitute(variable: re.Match[str]) -> str:
            value = self._resolved(self._lookup(variable, ref))
            if value is None or not isinstance(value.node, ScalarNode):
                return variable[0]
            text = self._text(value)
            return variable[0] if text.tag else text

        written: str = ref.node.value
        tag = ref.tag
        value = written if tag == "!literal" else VARIABLE.sub(substitute, written)
        self._step(ref, 1 + len(value) // _CHARACTERS_PER_STEP)
        # The text of a block starts on the line after its `|`.
        place = Place(ref.file, ref.place.line + (ref.node.style in ("|", ">")))
        return Text.at(value, place, tag if tag.startswith("!") else "")

    def _lookup(self, variable: re.Match[str], ref: Ref) -> Ref | None:
        name = variable[1] or variable[2]
        value = ref.scope.get(name) or self._substitutions.get(name)
        self._lookups += value is not None
        return value and replace(value, depth=ref.depth + 1)

    def _included(self, ref: Ref) -> Ref | None:
        options = self._own_entries(ref)
        condition = self._resolved(options.get(Text("condition")))
        if condition and str(self._tree(condition)).lower() in ("false", "no", "off"):
            return None
        file = self._resolved(options.get(Text("file"))) if options else ref
        if file is None or not isinstance(file.node, ScalarNode):
            raise OncewardError(f"{ref.place}: !include needs a file's name.")
        given = {
            str(name): value for name, value in self._entries(options.get(Text("vars"))).items()
        }
        root = self._open(replace(ref, scope={**ref.scope, **given}), self._path(ref, file))
        if root is None or not isinstance(root.node, MappingNode):
            return root
        pairs = root.node.value
        written = next((root.to(value) for key, value in pairs if key.value == "defaults"), None)
        defaults = {str(name): value for name, value in self._entries(written).items()}
        rest = [(key, value) for key, value in pairs if key.value != "defaults"]
        node = MappingNode(root.tag, rest, root.node.start_mark)
        return replace(root, node=node, scope={**ref.scope, **defaults, **given})

    def _folder(self, ref: Ref) -> list[Ref]:
        try:
            paths = self._files.within(self._path(ref, ref))
        except Unreadable as error:
            self.unread[ref.place] = str(error)
            return []
        return [root for path in paths if (root := self._open(ref, path))]

    def _path(self, ref: Ref, name: Ref) -> Path:
        written = self._text(name)
        if not written.isprintable():
            raise OncewardError(f"{ref.place}: this file's name holds a control character.")
        return beside(ref.file, written)

    def _open(self, ref: Ref, path: Path) -> Ref | None:
        self._includes += 1
        self._step(ref, INCLUDE_COST)
        try:
            root = self._files.root(path)
        except Unreadable as error:
            self.unread[ref.place] = str(error)
            return None
        return self._weighed(Ref(root, path, ref.scope, ref.depth + 1)) if root else None

    def _weighed(self, root: Ref) -> Ref:
        if self._sizes.of(root.node, root.file) > MAX_VALUES:
            raise _multiplies(root, f"{MAX_VALUES:,} values")
        return root

    def _step(self, ref: Ref, steps: int = 1) -> None:
        self._steps += steps
        if ref.depth > MAX_DEPTH:
            raise OncewardError(
                f"{ref.place}: this is nested more than {MAX_DEPTH} levels deep. "
                "Look for an include, anchor or substitution that refers to itself."
            )
        if self._steps > MAX_VALUES:
            raise _multiplies(ref, f"{MAX_VALUES:,} values")
        if self._includes > MAX_INCLUDES:
            raise _multiplies(ref, f"{MAX_INCLUDES:,} includes")
        if self._lookups > MAX_SUBSTITUTIONS:
            raise _multiplies(ref, f"{MAX_SUBSTITUTIONS:,} substitutions")


def _multiplies(ref: Ref, limit: str) -> OncewardError:
    return OncewardError(
        f"{ref.place}: the firmware expands to more than {limit}. "
        "Look for anchors, includes or substitutions that multiply each other."
    )
