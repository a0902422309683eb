"""The short campaigns pass, and fail for the right reason once a safeguard is taken away."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from faults import verdict

pytestmark = pytest.mark.timeout(900)

ERRANDS = ("grant", "consent", "script", "pass", "booking")


@pytest.fixture
def faults():
    # PostgreSQL runs as its own user, who cannot enter pytest's folders.
    Path(os.environ["RUN"]).chmod(0o711)
    environment = {**os.environ, "TMPDIR": os.environ["RUN"]}

    def run(*arguments):
        command = [sys.executable, "-m", "faults", *arguments, "--short"]
        root = Path(__file__).parents[2]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)

    return run


def figure(result, name):
    return int(re.search(rf"^  {name} +(\d+)( of \d+)?$", result.stdout, re.MULTILINE)[1])


@pytest.mark.interop
def test_every_promise_holds_through_every_fault(faults):
    result = faults("campaign")
    assert result.returncode == 0, result.stdout + result.stderr
    assert figure(result, "jobs on record") >= 1000
    assert figure(result, "effects") >= 200
    assert figure(result, "effects of unknown jobs") > 0
    for name in ("jobs pruned", "jobs lost with data", "warnings of a code seen", "notices"):
        assert figure(result, name) > 0
    for source in ("HTTP", "Cloud", "MQTT", "ESPHome", *ERRANDS):
        assert figure(result, source) > 0
    assert figure(result, "calls to the lock") > 0


@pytest.mark.harness
@pytest.mark.parametrize(
    ("safeguard", "fault", "promises"),
    [
        ("guard", "HTTP connection cut", [verdict.REPEATED]),
        ("guard-on-unknown", "kill during a call", [verdict.REPEATED]),
        ("sync", "power cut during a call", [verdict.UNRECORDED, verdict.ALARMED]),
        ("count", "HTTP connection cut", [verdict.LAPSED]),
        ("alarm", "log deleted", [verdict.LAPSED]),
    ],
)
def test_the_campaign_fails_without_a_safeguard(faults, safeguard, fault, promises):
    result = faults("campaign", "--without", safeguard, "--only", fault)
    assert result.returncode == 1, result.stdout + result.stderr
    for promise in promises:
        assert figure(result, promise) > 0


@pytest.mark.harness
def test_each_breach_of_authority_or_secrecy_fires_without_its_safeguard(faults):
    """One run serves for all four, since none of these safeguards bears on another's breach."""
    breaches = {
        "revocation": verdict.LAPSED,
        "spent-yes": verdict.REUSED,
        "warning": verdict.UNWARNED,
        "masking": verdict.LEAKED,
    }
    result = faults("campaign", "--only", "HTTP connection", *(f"--without={b}" for b in breaches))
    assert result.returncode == 1, result.stdout + result.stderr
    assert {each for each in verdict.PROMISES if figure(result, each)} == {*breaches.values()}


@pytest.mark.interop
def test_a_fleet_loses_no_receipt_and_repeats_no_effect_through_every_fault(faults):
    result = faults("fleet")
    assert result.returncode == 0, result.stdout + result.stderr
    assert figure(result, "effects") == figure(result, "receipts") == figure(result, "jobs")
    assert figure(result, "asked again after STORAGE_FAILED") > 0
    assert figure(result, "publishes under another's topics denied") == 16


@pytest.mark.harness
@pytest.mark.parametrize(
    ("safeguard", "breach"), [("acl", "could publish to"), ("wal", "has lost the receipt")]
)
def test_the_fleet_fails_without_a_safeguard(faults, safeguard, breach):
    result = faults("fleet", "--without", safeguard)
    assert result.returncode == 1
    assert breach in result.stderr
