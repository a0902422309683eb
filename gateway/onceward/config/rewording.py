"""Edits to the text of a configuration file. No line of comment is ever lost."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

Tables = Mapping[str, Mapping[str, Any] | None]

_BOM = "\ufeff"
_HEADER = re.compile(r"""\s*\[\[?([\w\s."'-]+)\]\]?\s*(#.*)?""")


def edited(original: str, tables: Tables) -> str:
    """The text with these keys set, as `edit_config` describes. Raises `TOMLKitError`."""
    is_windows = original.count("\r\n") == original.count("\n") > 0
    text = original.removeprefix(_BOM)
    text = text.replace("\r\n", "\n") if is_windows else text
    for name, values in tables.items():
        text = _switched_off(text, name) if values is None else _with(text, name, values)
    text = text.replace("\n", "\r\n") if is_windows else text
    return _BOM * original.startswith(_BOM) + text


def table_in(text: str, name: str) -> dict[str, Any]:
    """A table as it is written, even if it is switched off."""
    table = _find(tomlkit.parse(_switched_on(text, name)).unwrap(), name)
    return dict(table or {})


def _with(text: str, name: str, values: Mapping[str, Any]) -> str:
    text = _switched_on(text, name)
    if _find(tomlkit.parse(text), name) is None:
        # Not beside its kin, where it would part the next table from the comment above that.
        text = text.rstrip("\n") + f"\n\n[{name}]\n"
    document = tomlkit.parse(text)
    _update(_find(document, name), values)
    return _keeping_comments(text, document.as_string())


def _update(table: Any, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        elif _are_rows(table.get(key)) and _are_rows(value):
            _update_rows(table[key], value)
        elif table.get(key) != value:
            table[key] = _inline(value)


def _are_rows(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(v, Mapping) for v in value)


def _update_rows(rows: Any, wanted: list[Mapping[str, Any]]) -> None:
    """A row is known by its first key, and is changed in place so that its comments stay."""
    key = next(iter(wanted[0]))
    missing = list(wanted)
    for index in reversed(range(len(rows))):
        if same := next((row for row in missing if row[key] == rows[index].get(key)), None):
            _update(rows[index], {**dict.fromkeys(rows[index]), **same})
            missing.remove(same)
        else:
            del rows[index]
    for row in missing:
        rows.append(row)


def _keeping_comments(old: str, new: str) -> str:
    """tomlkit removes a table with the comments below it, which are about the next one."""
    before, after, lines = old.split("\n"), new.split("\n"), []
    lost = {line for line in before if line.lstrip().startswith("#")}.difference(after)
    if not lost:
        return new
    for _, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        lines += [*after[new_start:new_end], *(line for line in before[start:end] if line in lost)]
    return "\n".join(lines)


def _mark(name: str) -> str:
    return f"#off({name}) "


def _switched_off(text: str, name: str) -> str:
    lines, is_inside = [], False
    for line in text.split("\n"):
        if header := _HEADER.fullmatch(line):
            is_inside = (re.sub(r"""[\s"']""", "", header[1]) + ".").startswith(f"{name}.")
        is_setting = is_inside and line.strip() and not line.lstrip().startswith("#")
        lines.append(_mark(name) + line if is_setting else line)
    text = "\n".join(lines)
    if _find(tomlkit.parse(text), name) is not None:
        raise TOMLKitError(f"{name} has no [{name}] line of its own.")
    return text


def _switched_on(text: str, name: str) -> str:
    if _mark(name) not in text or _find(tomlkit.parse(text), name) is not None:
        return text
    return re.sub(f"(?m)^{re.escape(_mark(name))}", "", text)


def _find(table: Any, name: str) -> Any:
    for part in filter(None, name.split(".")):
        table = table.get(part) if isinstance(table, Mapping) else None
    return table


def _inline(value: Any) -> Any:
    if not isinstance(value, Mapping):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(item) for key, item in value.items()})
    return table
