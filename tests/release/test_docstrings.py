"""The docstrings are the API's reference, so no public name lacks one."""

import importlib
import inspect

import pytest

from tests.release.surface_python import PUBLIC_MODULES, REACHED


def _own_doc(kind):
    # A dataclass that has no docstring is given its signature as one.
    text = vars(kind).get("__doc__") or ""
    return text and not text.startswith(f"{kind.__name__}(")


def _bare_members(kind):
    """Methods and properties. One that overrides a documented one needs nothing more."""
    for base in kind.__mro__:
        for name in vars(base) if base.__module__.startswith("onceward") else ():
            member = getattr(kind, name, None)
            is_code = inspect.isroutine(member) or isinstance(member, property)
            if is_code and not name.startswith("_") and not inspect.getdoc(member):
                yield f"{base.__name__}.{name}"


def _bare(value):
    if inspect.isclass(value):
        if not _own_doc(value):
            yield value.__name__
        yield from _bare_members(value)
    elif inspect.isfunction(value) and not value.__doc__:
        yield value.__name__


@pytest.mark.parametrize("name", PUBLIC_MODULES)
def test_every_public_class_function_method_and_property_has_a_docstring(name):
    module = importlib.import_module(name)
    values = [getattr(module, each) for each in module.__all__]
    values += [kind for path, kind in REACHED.items() if path.startswith(f"{name}.")]
    assert sorted({each for value in values for each in _bare(value)}) == []
