"""The real peers that tests/lab/start.sh has started."""

import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx
from anyio.to_thread import run_sync

from tests.support.waiting import accepts, wait_until

SCRIPTS = Path(__file__).parents[1] / "lab"


class Lab:
    url = "http://127.0.0.1:8123"
    broker_url = "mqtt://127.0.0.1:1883"

    def __init__(self, folder):
        self.folder = folder
        tokens = json.loads((folder / "tokens.json").read_text())
        self.token, self.plain_token = tokens["owner"], tokens["plain"]
        self.api = httpx.Client(
            base_url=f"{self.url}/api",
            headers={"Authorization": f"Bearer {self.token}", "Connection": "close"},
            trust_env=False,
            timeout=30,
        )
        self._children = []
        self._wait_for_home_assistant()

    def state(self, entity_id):
        return self.api.get(f"/states/{entity_id}").json().get("state")

    def call(self, action, **data):
        self.api.post(f"/services/{action.replace('.', '/')}", json=data).raise_for_status()

    def signal(self, peer, number):
        """`peer` is ha, mosquitto or zwave."""
        os.kill(int((self.folder / f"{peer}.pid").read_text()), number)

    def restart_home_assistant(self):
        self._stop("ha", 8123)
        self._start_home_assistant()

    @asynccontextmanager
    async def home_assistant_stopped(self):
        """A mere restart can be over before a page has looked."""
        await run_sync(self._stop, "ha", 8123)
        try:
            yield
        finally:
            await run_sync(self._start_home_assistant)

    def _start_home_assistant(self):
        python = Path(os.environ["LAB_HOME"]) / "ha/bin/python"
        config = self.folder / "config"
        self._start("ha", 8123, python, SCRIPTS / "launch_ha.py", "-c", config, "--skip-pip")
        self._wait_for_home_assistant()

    def _wait_for_home_assistant(self):
        def running():
            answer = self.api.get("/core/state")
            return answer.is_success and answer.json()["state"] == "RUNNING"

        wait_until(running, 120)

    def _stop(self, peer, port):
        self.signal(peer, signal.SIGTERM)
        wait_until(lambda: not accepts(port), 60)

    def _start(self, peer, port, *command):
        with (self.folder / f"{peer}.log").open("a") as log:

            def start():
                self._children.append(subprocess.Popen(command, stdout=log, stderr=log))
                (self.folder / f"{peer}.pid").write_text(str(self._children[-1].pid))

            def up():
                # The old process may still hold its lock file, and then the new one exits.
                if self._children[-1].poll() is not None:
                    start()
                return accepts(port)

            start()
            wait_until(up, 120)
