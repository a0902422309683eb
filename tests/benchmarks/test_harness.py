"""The benchmarks still run. Their figures are not judged here."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.harness
@pytest.mark.timeout(400)
def test_every_row_runs_against_the_real_peers_and_prints_its_figures(lab):
    calls_before = switch_calls(lab)
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--rounds", "1", "--scale", "0.01"],
        cwd=Path(__file__).parents[2],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    for measure in (
        "Jobs/s against the bridge, REST",
        "against the automation at its best",
        "against its floor, REST",
        "Second commit",
        "`onceward --help`",
        "Jobs/s with a 20 ms sync",
        "beside a stalled provider",
        "10,000 jobs: start",
        "100 grants in the file",
        "Bytes written for a lone job",
        "`cloudlink_receipts`",
        "in a database made by 0.1",
        "Peak memory with Home Assistant, CloudLink and HTTP",
        "All of these",
        "The slowest co-presence",
        "50 entities against 32",
        "`/v1/me/targets` with 50 entities",
    ):
        assert measure in done.stdout
    assert switch_calls(lab) > calls_before


def switch_calls(lab):
    answer = lab.api.post("/services/switchboard/count?return_response")
    return answer.json()["service_response"]["calls"]
