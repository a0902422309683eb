import os
import re
import signal
import subprocess
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx
import pytest

from tests.support.processes import ONCEWARD, onceward
from tests.support.waiting import wait_until


def test_the_tour_shows_each_promise_with_the_homes_own_count():
    result = onceward("demo", "--once")
    assert (result.returncode, result.stderr) == (0, "")
    rows = [re.split(r" {2,}", line)[1:] for line in result.stdout.splitlines()[3:10]]
    assert rows == [
        ["provider-accepted; the lamp is on", "1"],
        ["provider-accepted, the stored receipt", "0"],
        ["refused AUTHENTICATION_INVALID, no receipt", "0"],
        ["edge-rejected MESSAGE_EXPIRED", "0"],
        ["edge-rejected CAPABILITY_DENIED", "0"],
        ["unknown INTERRUPTED", "1"],
        ["unknown INTERRUPTED", "0"],
    ]


@pytest.mark.parametrize("is_on_path", [True, False])
def test_the_demo_stays_up_and_what_it_prints_works(tmp_path, is_on_path):
    env = os.environ | {"PATH": str(Path(ONCEWARD).parent if is_on_path else tmp_path)}
    with subprocess.Popen([ONCEWARD, "demo"], stdout=subprocess.PIPE, text=True, env=env) as demo:
        try:
            printed = ""
            while "Ctrl-C" not in printed:
                printed += (line := demo.stdout.readline())
                assert line, printed
            folder = Path(re.search(r"  cd (.*)", printed)[1])
            send, console, init = re.findall(r"^  (?!cd )(.*)", printed, re.MULTILINE)
            assert send.startswith("onceward send") == is_on_path
            typed = partial(subprocess.check_output, shell=True, env=env, text=True, input="")
            assert "provider-accepted" in typed(send, cwd=folder)
            assert "/sign-in#token=" in typed(console, cwd=folder)
            assert "Wrote gateway.toml" in typed(init, cwd=tmp_path)

            origin, secret = re.search(r"(http://\S+)/guest#(\S+)", printed).groups()
            headers = {"Authorization": f"Bearer {(folder / 'admin.token').read_text()}"}
            with httpx.Client(base_url=origin, headers=headers, trust_env=False) as owner:
                targets = owner.post("/guest/pass", json={"secret": secret}).json()["targets"]
                assert {"Dimmer", "Hall", "Blind"} <= {each["title"] for each in targets}
                wait_until(lambda: owner.get("/bookings").text.count("Pass is ready") == 2)
                assert "Blind, Hall, Front door. By api:admin" in owner.get("/timeline").text
                (asked,) = owner.get("/v1/consents").json()["consents"]
                owner.post(f"/v1/consents/{asked['id']}/decision", json={"allow": True})
                assert "the door again: provider-accepted" in demo.stdout.readline()
        finally:
            demo.terminate()
    assert demo.returncode == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_a_tour_that_is_cut_short_leaves_no_gateway_and_no_files(ending, tmp_path):
    with subprocess.Popen(
        [ONCEWARD, "demo", "--once"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        start_new_session=True,
    ) as demo:
        try:
            assert demo.stdout.readline()
            demo.send_signal(ending)
            assert (demo.communicate()[1].strip(), demo.returncode) == (b"Aborted!", 1)
            with pytest.raises(ProcessLookupError):
                os.killpg(demo.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(demo.pid, signal.SIGKILL)
    assert list(tmp_path.iterdir()) == []


def test_a_gateway_that_cannot_start_says_why():
    result = onceward("demo", "--once", "--listen", "nonsense")
    assert (result.returncode, "listen must be an address" in result.stderr) == (1, True)
    assert "Traceback" not in result.stderr
