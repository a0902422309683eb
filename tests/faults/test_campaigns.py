"""The short campaigns pass, and fail for the right reason once a safeguard is taken away."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from faults import verdict

pytestmark = [pytest.mark.interop, pytest.mark.timeout(900)]


@pytest.fixture
def faults(tmp_path_factory):
    environment = {**os.environ, "TMPDIR": str(tmp_path_factory.getbasetemp())}

    def run(*arguments):
        command = [sys.executable, "-m", "faults", *arguments, "--short"]
        root = Path(__file__).parents[2]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    return run


def figure(result, name):
    return int(re.search(rf"^  {name} +(\d+)$", result.stdout, re.MULTILINE)[1])


def test_every_promise_holds_through_every_fault(faults):
    result = faults("campaign")
    assert result.returncode == 0, result.stdout + result.stderr
    assert figure(result, "jobs") >= 600
    assert figure(result, "effects") >= 200
    assert figure(result, "effects of unknown jobs") > 0


@pytest.mark.parametrize(
    ("safeguard", "fault", "promises"),
    [
        ("guard", "connection cut", [verdict.REPEATED]),
        ("guard-on-unknown", "kill during", [verdict.REPEATED]),
        ("sync", "power cut during a call", [verdict.UNRECORDED, verdict.ALARMED]),
    ],
)
def test_the_campaign_fails_without_a_safeguard(faults, safeguard, fault, promises):
    result = faults("campaign", "--without", safeguard, "--only", fault)
    assert result.returncode == 1, result.stdout + result.stderr
    for promise in promises:
        assert figure(result, promise) > 0


def test_a_fleet_survives_a_broker_restart_and_new_keys(faults):
    result = faults("fleet")
    assert result.returncode == 0, result.stdout + result.stderr
    assert figure(result, "effects") == figure(result, "jobs") == 120
    assert figure(result, "publishes under another's topics denied") == 24


def test_the_fleet_fails_without_its_acl(faults):
    result = faults("fleet", "--without", "acl")
    assert result.returncode == 1
    assert "could publish to" in result.stderr
