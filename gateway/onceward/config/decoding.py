"""A mistake in the configuration gives one message, with the file, the key and the fix."""

import difflib
import os
import re
import types
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from onceward.errors import ConfigError
from onceward.model.settings import AdapterName, SecretFile

T = TypeVar("T")

MAX_FILE_BYTES = 8 << 20
MAX_SECRET_BYTES = 65_536
_TOML_WORDS = {
    "`str`": "text in quotes",
    "`int`": "a whole number",
    "`float`": "a number",
    "`bool`": "true or false",
    "`object`": "a table",
    "`array`": "a list in [brackets]",
}


def nearest(word: str, valid: Collection[str]) -> str:
    """A sentence that offers the likeliest correction, or else all the choices."""
    if close := difflib.get_close_matches(word, valid, n=1, cutoff=0.5):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(sorted(valid))}." if valid else "There is none to choose."


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Read a file that a person saved, by default up to the size of the largest configuration.

    Raises ValueError with the cause.
    """
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
        if len(raw) > max_bytes:
            raise ValueError(f"{path} is larger than {max_bytes:,} bytes")
        return raw.decode("utf-8-sig")
    except FileNotFoundError:
        raise ValueError(f"{path} does not exist") from None
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8. Save it again with that encoding") from None


class Decoder:
    def __init__(self, file: Path, adapters: Collection[str], text: str = "") -> None:
        self.file = file
        self.text = text
        self.secrets: set[Path] = set()
        self._adapters = adapters

    def error(self, key: str, problem: str) -> ConfigError:
        return ConfigError(f"{self.file}: {key}: {problem}" if key else f"{self.file}: {problem}")

    def decode(self, value: Any, type: type[T], key: str) -> T:
        try:
            return msgspec.convert(value, type, dec_hook=self._custom)
        except msgspec.ValidationError as error:
            problem = re.sub(r" - at `.*\Z", "", str(error)).replace(" | null", "")
        # msgspec hides table keys in its paths, so look for the innermost part that fails.
        for part, part_type, part_key in self._parts(value, _bare(type), key):
            self.decode(part, part_type, part_key)
        for word, plain in _TOML_WORDS.items():
            problem = problem.replace(word, plain)
        if "matching regex" in problem and _advice(type):
            problem = "this is not in the right form"
        raise self.error(
            key, f"{problem.rstrip('.')}{'' if problem.endswith('?') else '.'}{_advice(type)}"
        )

    def _parts(self, value: Any, kind: Any, key: str) -> Iterator[tuple[Any, Any, str]]:
        origin, inner = get_origin(kind), get_args(kind)
        dotted = key + "." if key else ""
        if origin in (Union, types.UnionType):
            for choice in inner:
                yield from self._parts(value, _bare(choice), key)
        elif isinstance(value, list) and origin in (list, tuple, set, frozenset):
            yield from ((item, inner[0], f"{key}[{index}]") for index, item in enumerate(value))
        elif isinstance(value, dict) and origin is dict:
            for name, item in value.items():
                yield name, inner[0], dotted + name
                yield item, inner[1], dotted + name
        elif isinstance(value, dict) and hasattr(kind, "__struct_fields__"):
            fields = {item.encode_name: item for item in msgspec.structs.fields(kind)}
            for name in sorted(value.keys() - fields.keys()):
                raise self.error(dotted + name, f"unknown key. {nearest(name, fields)}")
            for name, item in fields.items():
                if name in value:
                    yield value[name], item.type, dotted + name
                elif item.required:
                    raise self.error(dotted + name, f"this key is required.{_advice(item.type)}")

    def _custom(self, kind: type, value: Any) -> Any:
        if kind not in (Path, SecretFile, AdapterName):
            raise NotImplementedError(kind)
        if not isinstance(value, str):
            raise ValueError("Expected `str`")
        if not value or re.search(r"[\x00-\x1f]", value):
            raise ValueError(r"this is empty, or holds an escape such as \t. Write paths with /")
        if kind is AdapterName:
            if value not in self._adapters:
                raise ValueError(
                    f"there is no [adapters.{value}]. {nearest(value, self._adapters)}"
                )
            return AdapterName(value)
        # Path.expanduser would raise for a user who does not exist.
        path = self.file.absolute().parent / os.path.expanduser(value)  # noqa: PTH111
        if kind is Path:
            return path
        try:
            text = read_text(path, MAX_SECRET_BYTES).strip()
        except ValueError as error:
            # People paste the secret itself here, and the message would then repeat it.
            if (len(path.name) > 32 or value.endswith("=")) and not os.path.lexists(path):
                raise ValueError("no such file. Give a file's name here, not the secret") from None
            raise error from None
        if not text:
            raise ValueError(f"{path} is empty")
        self.secrets.add(path)
        return SecretFile(path, text)


def _bare(kind: Any) -> Any:
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def _advice(kind: Any) -> str:
    if get_origin(kind) in (Union, types.UnionType):
        return next(filter(None, map(_advice, get_args(kind))), "")
    if get_origin(kind) is Literal:
        return f" Choose from: {', '.join(map(str, get_args(kind)))}."
    metas = getattr(kind, "__metadata__", ())
    return next((f" {meta.description}" for meta in metas if getattr(meta, "description", "")), "")
