import subprocess
import sys
from pathlib import Path

import pytest

from tests.core.rig import Rig
from tests.core.victim import ASKING

pytestmark = pytest.mark.anyio


def lines(path):
    return path.read_text().split() if path.exists() else []


def killed(parent, story):
    """A folder for each step of the story at which the gateway was killed."""
    command = [sys.executable, "-m", "tests.core.victim", parent, story]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
    return parent.glob("[0-9]*")


async def test_a_kill_at_any_step_repeats_nothing_and_leaves_true_receipts(tmp_path):
    endings = set()
    for folder in killed(tmp_path, "jobs"):
        rig, called = Rig(folder), lines(folder / "calls")
        async with rig.open() as host:
            assert rig.home.calls == [], "a start resumes nothing"
            for job, value in (("on", True), ("off", False)):
                found = await host.history.receipt(f"test:{job}")
                stage, before = found and found.stage, called.count(job)
                endings.add((stage, before))
                if f"test:{job}" in lines(folder / "answered"):
                    assert stage == "provider-accepted"
                again = await rig.send(job, value=value)
                assert found is None or again == found
                after = rig.home.calls.count(("light.lamp", {"on": value}))
                assert after == (found is None)
                assert before + after <= 1
    assert endings == {
        (None, 0),
        ("edge-rejected", 0),
        ("unknown", 0),
        ("unknown", 1),
        ("provider-accepted", 1),
    }


async def test_a_kill_at_any_step_of_a_consent_never_gives_a_second_effect(tmp_path):
    endings = set()
    for folder in killed(tmp_path, "consent"):
        rig, before = Rig(folder), len(lines(folder / "calls"))
        rig.configure(ASKING)
        async with rig.open() as host:
            assert rig.home.calls == [], "a start resumes nothing"
            state = next((each.state for each in await host.consents.all()), None)
            endings.add((state, before))
            answered = len(lines(folder / "answered"))
            assert [None, "pending", "allowed", "used"].index(state) >= answered

            # Everyone does again what they were doing, and then the caller tries its luck.
            asked = (await rig.send("ask")).consent
            await host.consents.decide(asked, allow=True, by="api:admin")
            stage = (await rig.send("act")).stage
            assert await rig.code("again") == "CONSENT_REQUIRED"
            assert len(rig.home.calls) == (state != "used")
            assert before + len(rig.home.calls) in ((0, 1) if stage == "unknown" else (1,))
    assert endings == {(None, 0), ("pending", 0), ("allowed", 0), ("used", 0), ("used", 1)}
