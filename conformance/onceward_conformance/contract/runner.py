"""Runs a whole contract, and compares each verdict with the one that it expects.

An expectation is read only after its verdict has been reached.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from onceward import Refusal
from onceward_conformance.contract.folder import Fixture, Folder, Result, Scenario
from onceward_conformance.contract.judge import Surroundings, judge
from onceward_conformance.contract.scenarios import perform, surroundings

_UNREADABLE = (OSError, LookupError, ValueError, TypeError, AttributeError, Refusal)


def run_contract(root: Path) -> Iterator[Result]:
    """One result for each fixture, then one for each scenario."""
    folder = Folder(root)
    around = _common_surroundings(folder)
    for name, fixture in folder.fixtures.items():
        yield _skipped(name, name) or _run_fixture(folder, name, fixture, around)
    for scenario in folder.scenarios:
        skipped = _skipped(scenario.id, str(scenario.input.get("fixture")), scenario.status)
        yield skipped or _run_scenario(folder, scenario)


def _skipped(name: str, path: str, status: str = "") -> Result | None:
    if status == "blocked":
        return Result("skip", name, "the contract itself marks it as blocked")
    if path.startswith("fixtures/thing-model/"):
        return Result("skip", name, "thing models are another contract, which is not implemented")
    return None


def _common_surroundings(folder: Folder) -> Surroundings:
    """A manifest gives its fixtures no context, so they all share the one the scenarios set up."""
    common = Surroundings()
    described = []
    for scenario in folder.scenarios:
        with suppress(*_UNREADABLE):  # That scenario fails in its turn.
            described.append(surroundings(folder, scenario.input))
    for session, _ in Counter(each.session for each in described if each.session).most_common(1):
        common.session = session
    common.topology = next((each.topology for each in described if each.topology), None)
    common.held = next((each.held for each in described if each.held), [])
    for name, fixture in folder.fixtures.items():
        with suppress(*_UNREADABLE):
            document = folder.document(name, fixture.schema_id)
            judge(document, common)
            common.sent.append(document)
    return common


def _run_fixture(folder: Folder, name: str, fixture: Fixture, around: Surroundings) -> Result:
    phase, code = "wire-invalid", None
    try:
        document = folder.document(name, fixture.schema_id)
        phase = "context-invalid"
        judge(document, around)
        phase = "valid"
    except Refusal as refusal:
        code = refusal.code
    except OSError as error:
        return Result("FAIL", name, f"it cannot be read: {error}")
    found, expected = (
        " ".join(filter(None, each))
        for each in ((phase, code), (fixture.expectation, fixture.failure_code))
    )
    if found != expected:
        return Result("FAIL", name, f"expected {expected}, found {found}")
    return Result("pass", name, found)


def _run_scenario(folder: Folder, scenario: Scenario) -> Result:
    try:
        found = perform(folder, scenario.operation, scenario.input)
    except _UNREADABLE as error:
        return Result("FAIL", scenario.id, f"it cannot be set up: {error}")
    expected = {"failure_code": None, **scenario.expected}
    differences = [
        f"{name}: expected {value}, found {found.get(name)}"
        for name, value in expected.items()
        if found.get(name) != value
    ]
    if differences:
        return Result("FAIL", scenario.id, "; ".join(differences))
    return Result("pass", scenario.id, found.get("failure_code", ""))
