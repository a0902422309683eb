import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from onceward_conformance.scaffold import new_plugin

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("kind", "checks"), [("capability", 9), ("adapter", 5)])
def test_a_new_plugin_passes_its_own_tests(kind, checks):
    assert CliRunner().invoke(new_plugin, ["My-plugin", "--kind", kind]).exit_code == 0
    command = [sys.executable, "-m", "pytest", "-q"]
    result = subprocess.run(command, cwd="My-plugin", capture_output=True, text=True)
    assert f"{checks} passed in" in result.stdout


def test_the_example_adapter_is_what_the_scaffold_writes():
    CliRunner().invoke(new_plugin, ["relay", "--kind", "adapter"])
    for name in ("pyproject.toml", "onceward_relay.py", "tests/test_relay.py"):
        assert Path("relay", name).read_text() == (EXAMPLES / "relay" / name).read_text()


@pytest.mark.parametrize("name", ["../up", "two words", "9lives", "", "http", "plugins", "mine"])
def test_a_name_that_cannot_work_or_is_taken_writes_nothing(name):
    Path("mine").mkdir()
    assert CliRunner().invoke(new_plugin, [name]).exit_code == 1
    assert list(Path().rglob("*")) == [Path("mine")]
