"""Reads the fixtures and scenarios of a contract folder.

Nothing outside the folder is read.
"""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from onceward import OncewardError, read_text
from onceward_conformance.contract.judge import Document, decode
from onceward_plugins.cloudlink.wire import MAX_MESSAGE_BYTES, parse

T = TypeVar("T")

_MAX_INDEX_BYTES = 4 << 20


class Fixture(Struct):
    """A sample message in the contract, with the verdict that it should get."""

    file: str
    schema_id: str
    expectation: str
    failure_code: str | None = None


class Scenario(Struct):
    """A case in the contract that gives a message its context and an expected outcome."""

    id: str
    operation: str
    input: dict[str, Any]
    expected: dict[str, Any]
    status: str = "implemented"


class _Manifest(Struct):
    fixtures: list[Fixture]


class _Scenarios(Struct):
    scenarios: list[Scenario]


class Result(NamedTuple):
    """One line of the runner's report."""

    verdict: str
    """`pass`, `FAIL` or `skip`."""
    name: str
    detail: str = ""


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self.fixtures = {
            str(path.parent.relative_to(root) / fixture.file): fixture
            for path in sorted(root.glob("fixtures/*/*/fixture-manifest.json"))
            for fixture in _index(path, _Manifest).fixtures
        }
        self.scenarios = [
            scenario
            for path in sorted(root.glob("tck/scenarios/*.json"))
            for scenario in _index(path, _Scenarios).scenarios
        ]
        if not (self.fixtures or self.scenarios):
            raise OncewardError(
                f"{root} holds no contract. Give the folder that has fixtures/ and tck/ in it."
            )

    def parse(self, name: str) -> Any:
        path = (self._root / name).resolve()
        if not path.is_relative_to(self._root):
            raise PermissionError(f"{name} is outside the folder")
        with path.open("rb") as file:
            return parse(file.read(MAX_MESSAGE_BYTES + 1))

    def document(self, name: str, schema_id: str = "") -> Document:
        return decode(self.parse(name), schema_id)


def _index(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_text(path, _MAX_INDEX_BYTES), type=kind)
    except ValueError as error:
        raise OncewardError(f"{path} is not a list of fixtures or scenarios: {error}") from None
