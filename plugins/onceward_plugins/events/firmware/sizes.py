"""Estimates how many values a YAML file expands to.

Each node is visited once, so a file that multiplies itself is refused without being expanded.
Whatever depends on a variable or a condition counts as one value. The reader counts the rest.
"""

from contextlib import suppress
from itertools import chain
from pathlib import Path

from yaml.nodes import MappingNode, Node, ScalarNode

from onceward_plugins.events.firmware.files import MAX_DEPTH, Files, Unreadable, beside

INCLUDE_COST = 10


class Sizes:
    """Remembers each node's expanded size, across all the files of one firmware."""

    def __init__(self, files: Files) -> None:
        self._files = files
        self._known: dict[Node, int] = {}

    def of(self, node: Node, file: Path, depth: int = 0) -> int:
        if node not in self._known:
            self._known[node] = 1  # A cycle ends here. The reader names its line.
            if depth < MAX_DEPTH:
                self._known[node] += self._inner(node, file, depth + 1)
        return self._known[node]

    def _inner(self, node: Node, file: Path, depth: int) -> int:
        if str(node.tag).startswith("!include"):
            size = 0
            for path in self._included(node, file):
                with suppress(Unreadable):
                    root = self._files.root(path)
                    size += INCLUDE_COST + (self.of(root, path, depth) if root else 0)
            return size
        if isinstance(node, ScalarNode):
            return 0
        inner = chain(*node.value) if isinstance(node, MappingNode) else node.value
        return sum(self.of(each, file, depth) for each in inner)

    def _included(self, node: Node, file: Path) -> list[Path]:
        name = node.value
        if isinstance(node, MappingNode):
            options = {key.value: value.value for key, value in name if isinstance(key, ScalarNode)}
            name = None if "condition" in options else options.get("file")
        if not isinstance(name, str) or "$" in name or not name.isprintable():
            return []
        if node.tag == "!include":
            return [beside(file, name)]
        try:
            return self._files.within(beside(file, name))
        except Unreadable:
            return []
