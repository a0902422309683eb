"""The HTTP API for scripts.

A caller sends a run id and nothing else. Only an admin approves.
"""

from functools import partial

from msgspec import Struct

from onceward import Host
from onceward_plugins.http import Call, Role, Web
from onceward_plugins.scripts.approvals import Terms
from onceward_plugins.scripts.read_back import ReadBack, read_back
from onceward_plugins.scripts.runs import Name, Run, RunId, Runner
from onceward_plugins.scripts.views import Script

READERS: tuple[Role, ...] = ("admin", "viewer")
ADMINS: tuple[Role, ...] = ("admin",)
MAX_APPROVAL_BYTES = 512 << 10


class RunRequest(Struct, frozen=True, forbid_unknown_fields=True):
    """Choose a new `run_id` for each intended run, and keep it when you try again."""

    run_id: RunId


class Routes:
    def __init__(self, host: Host, web: Web, runner: Runner) -> None:
        self._host = host
        self._web = web
        self._runner = runner
        self._library = runner.library
        one = "/v1/scripts/{name}"
        web.add_route("GET", "/v1/scripts", self.scripts, roles=READERS)
        web.add_route("GET", one, self.script, roles=READERS)
        web.add_route(
            "POST", f"{one}/approval", self.approve, roles=ADMINS, max_body_bytes=MAX_APPROVAL_BYTES
        )
        web.add_route("DELETE", f"{one}/approval", self.revoke, roles=ADMINS)
        web.add_route("POST", f"{one}/runs", self.run, roles=("admin", "kiosk", "caller"))
        web.add_route("GET", f"{one}/read-back", self.read_back, roles=ADMINS)

    async def scripts(self, call: Call) -> list[Script]:
        """List the scripts of the folder and of Home Assistant."""
        return await self._library.all(call.role in ADMINS)

    async def script(self, call: Call, name: Name) -> Script:
        """Read a script's state, its snapshot's digest, its steps and what has changed."""
        return await self._library.show(name, call.role in ADMINS)

    async def approve(self, call: Call, name: Name, body: Terms) -> Script:
        """Approve the snapshot with this digest, in place of any earlier approval."""
        return await self._library.approve(name, body, call.caller)

    async def revoke(self, call: Call, name: Name) -> None:
        """Revoke a script's approval."""
        await self._library.revoke(name, call.caller)

    async def run(self, call: Call, name: Name, body: RunRequest) -> Run:
        """Run an approved script, and wait for its end. A repeat gets the stored result."""
        submit = partial(self._web.submit, call)
        return await self._runner.run_as(call.caller, name, body.run_id, submit)

    async def read_back(self, name: Name) -> list[ReadBack]:
        """Ask the locks what the script's slots hold."""
        return await read_back(self._host, self._library, name)
