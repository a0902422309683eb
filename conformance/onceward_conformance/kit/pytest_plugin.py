"""The pytest plugin that turns a kit into one test per check.

pytest loads it wherever the gateway is installed, so it imports next to nothing.
"""

import pytest

from onceward_conformance.kit import Kit


def pytest_pycollect_makeitem(
    collector: pytest.Module | pytest.Class, name: str, obj: object
) -> list[pytest.Function] | None:
    if not (isinstance(obj, Kit) and name.startswith("test")):
        return None
    return [
        pytest.Function.from_parent(collector, name=f"{name}[{check}]", callobj=run)
        for check, run in obj.checks.items()
    ]
