"""An app as the Supervisor keeps it: started, backed up and restored as its own files say.

It runs as a process of the lab, with folders in place of the container's /data and /config.
With APP_CONTAINER set, as by `make app-image`, it runs in that container instead.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx
import yaml
from websockets.sync.client import connect

from tests.support.waiting import wait_until

FILES = Path(__file__).parents[2] / "deploy/app/onceward"
MANIFEST = yaml.safe_load((FILES / "config.yaml.in").read_text())
SUPERVISOR, MACHINE, CONTAINER = "172.30.32.2", "192.0.2.10", "172.30.33.1"
HOME_URL = f"http://{MACHINE}:8123"
INGRESS_TOKEN = "Zx9-kQ_4"
PREFIX = f"/api/hassio_ingress/{INGRESS_TOKEN}"


def client(url, source="127.0.0.1", **options):
    transport = httpx.HTTPTransport(local_address=source, verify=False)
    return httpx.Client(base_url=url, transport=transport, trust_env=False, timeout=30, **options)


def through_ingress(user_id):
    return client(HOME_URL + PREFIX, cookies={"ingress_session": user_id})


def command(lab, kind, **fields):
    """One WebSocket command, as Home Assistant's owner."""
    with connect("ws://127.0.0.1:8123/api/websocket", proxy=None) as socket:
        for message in ({"type": "auth", "access_token": lab.token}, {"id": 1, "type": kind}):
            socket.recv()
            socket.send(json.dumps(message | fields if "id" in message else message))
        return json.loads(socket.recv())["result"]


def write_wheel(folder):
    """`porch==1.0`, with a plugin that needs no settings and one that is an adapter."""
    wheel, info = folder / "porch-1.0-py3-none-any.whl", "porch-1.0.dist-info"
    examples = FILES.parents[2] / "examples"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(examples / "tilt/onceward_tilt.py", "porch.py")
        archive.write(examples / "relay/onceward_relay.py", "porch_relay.py")
        points = "[onceward]\nporch = porch\nporch_relay = porch_relay\n"
        archive.writestr(f"{info}/entry_points.txt", points)
        metadata = "Metadata-Version: 2.1\nName: porch\nVersion: 1.0\nRequires-Dist: onceward\n"
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return wheel


def innermost(pid):
    """The process at the end of this one's line. buildah would turn a SIGTERM into a kill."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True).stdout.split()
    return innermost(int(children[0])) if children else pid


class App:
    def __init__(self, lab, folder):
        self._lab, self.folder, self._process = lab, folder, None
        self.root = folder / "container"
        for name in ("data", "config"):
            (self.root / name).mkdir(parents=True)
        self.users = {each["name"]: each["id"] for each in command(lab, "config/auth/list")}
        self.owner_id = command(lab, "auth/current_user")["id"]
        self.owner = through_ingress(self.owner_id)
        self.supervisor = {"ports": MANIFEST["ports"], "mqtt": None, "is_running": True}

    @property
    def log(self):
        return (self.folder / "app.log").read_text()

    def start(self, zone="Europe/Lisbon", **options):
        """With a new token. It returns when the watchdog is content."""
        token = secrets.token_hex(56)
        self.supervisor["token"] = token
        self.tell_supervisor()
        (self.root / "data/options.json").write_text(json.dumps(MANIFEST["options"] | options))
        wheels = "/config" if "APP_CONTAINER" in os.environ else str(self.root / "config")
        self._env = {"SUPERVISOR_TOKEN": token, "TZ": zone}
        self._env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}
        env = os.environ | self._env
        with (self.folder / "app.log").open("a") as log:
            self._process = subprocess.Popen(self._inside("start"), env=env, stdout=log, stderr=log)
        wait_until(lambda: self._process.poll() is not None or self.watchdog_is_content(), 60)
        assert self._process.poll() is None, self.log

    def tell_supervisor(self, **changes):
        self.supervisor |= changes
        draft = self.folder / "supervisor.json"
        draft.write_text(json.dumps(self.supervisor))
        shutil.move(draft, self._lab.folder / "supervisor.json")

    def wait_for_home(self):
        wait_until(lambda: self.owner.get("/readyz").is_success, 60)

    def watchdog_is_content(self):
        url = re.sub(r"\[PORT:(\d+)\]", r"\1", MANIFEST["watchdog"].replace("[HOST]", CONTAINER))
        try:
            with client("", SUPERVISOR) as watchdog:
                return watchdog.get(url).is_success
        except httpx.TransportError:
            return False

    def stop(self):
        if process := self._process:
            self._process = None
            os.kill(innermost(process.pid), signal.SIGTERM)
            assert process.wait(MANIFEST["timeout"]) == 0, self.log

    def back_up(self):
        """A copy, file by file. The Supervisor runs its two commands only in a running app."""
        backup = self.folder / secrets.token_hex(4)
        if self._process:
            subprocess.run(self._inside(MANIFEST["backup_pre"]), check=True)
        left_out = shutil.ignore_patterns(*MANIFEST["backup_exclude"], "*.sock")
        shutil.copytree(self.root, backup, ignore=left_out)
        if self._process:
            subprocess.run(self._inside(MANIFEST["backup_post"]), check=True)
        return backup

    def restore(self, backup):
        self.stop()
        shutil.rmtree(self.root)
        shutil.copytree(backup, self.root)
        self.start()

    def _inside(self, line):
        if container := os.environ.get("APP_CONTAINER"):
            flags = [f"--volume={self.root / name}:/{name}" for name in ("data", "config")]
            flags += [f"--env={name}={value}" for name, value in self._env.items()]
            return [*os.environ["BUILDAH"].split(), "run", *flags, container, *shlex.split(line)]
        if line == "start":
            line = (FILES / line).read_text().replace("\\\n", "").partition("\nexec ")[2]
        line = re.sub(r" (/data|/config)", rf" {self.root}\1", line.removeprefix("unprivileged "))
        program, *rest = shlex.split(line.replace("http://supervisor", f"http://{SUPERVISOR}"))
        return [shutil.which(program, path=f"{Path(sys.executable).parent}:{os.defpath}"), *rest]
