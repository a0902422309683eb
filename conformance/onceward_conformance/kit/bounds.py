"""Inspects an argument type for what would let a caller send anything, or any amount of it."""

import re
from collections.abc import Iterator

from msgspec import inspect

_FINITE = (inspect.BoolType, inspect.NoneType, inspect.LiteralType, inspect.EnumType)


def walk(kind: inspect.Type, path: str) -> Iterator[tuple[str, inspect.Type]]:
    """The type and every type inside it, each with its path."""
    if isinstance(kind, inspect.Metadata):
        yield from walk(kind.type, path)
    elif isinstance(kind, inspect.UnionType):
        for choice in kind.types:
            yield from walk(choice, path)
    else:
        # A type that holds itself is as good as Any.
        finite = path.count(".") + path.count("[") <= 16
        yield path, kind if finite else inspect.AnyType()
        for name, inner in _parts(kind) if finite else ():
            yield from walk(inner, path + name)


def _parts(kind: inspect.Type) -> list[tuple[str, inspect.Type]]:
    if isinstance(kind, inspect.StructType):
        return [(f".{field.encode_name}", field.type) for field in kind.fields]
    if isinstance(kind, inspect.DictType):
        return [("[key]", kind.key_type), ("[value]", kind.value_type)]
    if isinstance(kind, inspect.TupleType):
        return [(f"[{index}]", item) for index, item in enumerate(kind.item_types)]
    return [("[item]", kind.item_type)] if isinstance(kind, inspect.CollectionType) else []


def is_closed(kind: inspect.Type) -> bool:
    """Whether the type names all that it takes, so that no unknown content fits."""
    if isinstance(kind, inspect.StructType):
        return kind.forbid_unknown_fields
    open_types = (inspect.TypedDictType, inspect.DataclassType, inspect.CustomType)
    return not isinstance(kind, (inspect.AnyType, inspect.RawType, *open_types))


def is_bounded(kind: inspect.Type) -> bool:
    """Whether the type itself limits a value's size or range. Inner types are judged apart."""
    if isinstance(kind, (inspect.IntType, inspect.FloatType)):
        return (kind.ge, kind.gt) != (None, None) and (kind.le, kind.lt) != (None, None)
    if isinstance(kind, inspect.StrType) and kind.pattern:
        if kind.pattern.endswith("$"):  # It lets a final newline through.
            return False
        whole = kind.pattern.startswith(("^", r"\A")) and kind.pattern.endswith(r"\Z")
        outside_classes = re.sub(r"\\.|\[[^\]]*\]", "", kind.pattern)
        if whole and not re.search(r"[*+]|,}", outside_classes):
            return True
    if isinstance(kind, (*_FINITE, inspect.StructType, inspect.TupleType)):
        return True
    return getattr(kind, "max_length", None) is not None
