"""A firmware as plain dicts and lists, and the merging that ESPHome does on them.

Every text in it knows the file and line that it came from.
"""

from pathlib import Path
from typing import NamedTuple, Self, TypeAlias


class Place(NamedTuple):
    file: Path
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class Text(str):
    """A scalar or a key that remembers where it was written."""

    place: Place
    tag: str
    """Such as `!lambda` or `!secret`. Empty for plain text."""

    @classmethod
    def at(cls, value: str, place: Place, tag: str = "") -> Self:
        text = cls(value)
        text.place, text.tag = place, tag
        return text


Tree: TypeAlias = "dict[Text, Tree] | list[Tree] | Text | None"


def child(tree: Tree, *keys: str) -> Tree:
    """What lies under these keys, or None if any of them is missing."""
    for key in keys:
        tree = tree.get(Text(key)) if isinstance(tree, dict) else None
    return tree


def tag_of(tree: Tree) -> str:
    return tree.tag if isinstance(tree, Text) else ""


def merged(old: Tree, new: Tree) -> Tree:
    """Lay `new` over `old`, which is used up: mappings merge, and lists add up."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in new.items():
            old[key] = merged(old.get(key), value)
        return old
    if isinstance(old, list) and isinstance(new, list):
        old += new
        return old
    return old if new is None else new


def settled(tree: Tree) -> Tree:
    """Apply `!extend` and `!remove`."""
    if isinstance(tree, dict):
        return {key: settled(value) for key, value in tree.items() if tag_of(value) != "!remove"}
    if not isinstance(tree, list):
        return tree
    named = [(_id_of(item), item) for item in tree]
    removed = {name for name, _ in named if tag_of(name) == "!remove"}
    bases = {name: item for name, item in named if name and not name.tag}
    kept = []
    for name, item in named:
        if name in removed:
            continue
        if name and name.tag == "!extend" and name in bases:
            merged(bases[name], item)
        else:
            # An extension of something unread is kept, since it may hold a call.
            kept.append(item)
    return [settled(item) for item in kept]


def _id_of(item: Tree) -> Text | None:
    name = child(item, "id")
    if name is None and isinstance(item, dict) and len(item) == 1:
        name = child(next(iter(item.values())), "id")  # A widget: `- button: {id: ok}`.
    return name if isinstance(name, Text) else None
