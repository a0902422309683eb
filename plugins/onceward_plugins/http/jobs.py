"""The routes and controls that send jobs.

A request runs as its credential's caller, among that caller's own job ids.
"""

from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Allowance, Grant, Host, Preview, Receipt, RegisteredByName, Request, Source
from onceward_plugins.http.calls import Call
from onceward_plugins.http.consents import with_way_to_wait
from onceward_plugins.http.credentials import ADMIN, CALLER, Credential, Role
from onceward_plugins.http.errors import HttpError
from onceward_plugins.http.mounts import Portal
from onceward_plugins.http.typed_values import read_value

ACTING: tuple[Role, ...] = ("admin", "kiosk", "caller")
"""The roles that may send a job."""

JobId = Annotated[str, Meta(pattern=r"\A[!-~]+\Z", min_length=1, max_length=200)]
Name = Annotated[str, Meta(min_length=1, max_length=320)]


class Intent(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What a job and a dry run both ask for."""

    capability: Annotated[Name, Meta(examples=["device.power.set.v1"])]
    target: Annotated[Name, Meta(examples=["home/light.lamp"])]
    arguments: Annotated[dict[str, Any], Meta(examples=[{"value": True}])] = {}
    expires_at_ms: Annotated[int, Meta(ge=0, le=2**53 - 1)] | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # An argument may be a secret.


class Job(Intent, frozen=True, kw_only=True):
    """Choose a new `job_id` for each intended effect, and keep it when you try again."""

    job_id: JobId


class DryRun(Intent, frozen=True, kw_only=True):
    """A job to check. Only an admin may name another `caller`."""

    job_id: JobId = "dry-run"
    caller: Name | None = None


class MyTargets(Struct, frozen=True):
    """What one caller may see and send now."""

    targets: list[Allowance]


class JobRoutes:
    """Runs jobs for HTTP callers and `onceward send`, through the source of the caller's prefix."""

    def __init__(self, host: Host, credentials: Callable[[], list[Credential]]) -> None:
        self._host = host
        self._credentials = credentials
        self.sources: RegisteredByName[Source] = RegisteredByName("caller prefix")
        self.sources.add("api", host.add_source("api"))
        host.add_grant_check("api", _why_unusable)
        host.add_obstacle_check(self._obstacles)

    async def submit(self, call: Call, body: Job) -> Receipt:
        """Run a job, and wait for its receipt. A repeat gets the stored receipt."""
        return with_way_to_wait(await self._run(call.caller, body))

    async def receipt(self, call: Call, job_id: JobId) -> Receipt:
        """Read the receipt of one of the caller's own jobs."""
        receipt = await self.find(call, job_id)
        if receipt is None:
            raise HttpError(404, "JOB_NOT_FOUND", f"{call.caller} has no job with this id.")
        return with_way_to_wait(receipt)

    async def find(self, call: Call, job_id: str) -> Receipt | None:
        receipt = await self._host.history.receipt(f"{call.caller}/{job_id}")
        return receipt and replace(receipt, job_id=job_id)

    async def dry_run(self, call: Call, body: DryRun) -> Preview:
        """Say what would become of a job. Nothing is sent, recorded or used up."""
        if body.caller not in (None, call.caller) and call.role != "admin":
            raise HttpError(403, "ROLE_DENIED", "Only an admin may try a job as another caller.")
        return await self._host.dry_run(_request(body.caller or call.caller, body))

    async def my_targets(self, call: Call) -> MyTargets:
        """List the caller's own targets, with their states and what it may send now."""
        self._source(call.caller)
        found = await self._host.allowance(call.caller)
        return MyTargets(list(map(_sight_alone, found)) if call.role == "viewer" else found)

    async def send(self, job: Job) -> Receipt:
        """For `onceward send`."""
        return await self._run(ADMIN.caller, job)

    async def try_sending(self, job: DryRun) -> Preview:
        """For `onceward send --dry-run`."""
        return await self._host.dry_run(_request(job.caller or ADMIN.caller, job))

    async def values(self, capability: str, field: str, written: list[str]) -> list[Any]:
        """For `onceward send`, where every value of an argument is typed as text."""
        return [
            read_value(self._host.capabilities.get(capability), field, each) for each in written
        ]

    async def _obstacles(self, who: str, capability: str, target: str, probe: bool) -> list[str]:
        if who == ADMIN.caller or who.partition(":")[0] not in self.sources:
            return []
        visitors = (each for portal in self._host.contributions(Portal) for each in portal.people())
        held = [each for each in (*self._credentials(), *visitors) if each.caller == who]
        live = [each for each in held if each.revoked_at_ms is None]
        if not live:
            return [f"The credential of {who} is revoked." if held else f"{who} has no credential."]
        known, role = self._host.capabilities.get(capability), live[0].role
        if known is None or known.takes_jobs:
            live = [each for each in live if each.role in ACTING]
        if not live:
            return [f"{who} is a {role}, and a {role} cannot send a job."]
        if all(each.suspended for each in live):
            return [f"The credential of {who} is suspended until the restore is confirmed."]
        return []

    async def _run(self, caller: str, job: Job) -> Receipt:
        receipt = await self._source(caller).submit(_request(caller, job))
        return replace(receipt, job_id=job.job_id)

    def _source(self, caller: str) -> Source:
        source = self.sources.get(caller.partition(":")[0])
        if source is None:
            raise HttpError(403, "ROLE_DENIED", f"The plugin that {caller} belongs to is off.")
        return source


def _sight_alone(target: Allowance) -> Allowance:
    """A viewer's role sends no job, whatever its caller is granted."""
    sight = tuple(each for each in target.capabilities if not each.takes_jobs)
    return replace(target, capabilities=sight)


def _why_unusable(grant: Grant) -> str | None:
    return None if CALLER.fullmatch(grant.who) else "No credential can have this name."


def _request(caller: str, job: Job | DryRun) -> Request:
    return Request(
        job_id=f"{caller}/{job.job_id}",
        caller=caller,
        capability=job.capability,
        target=job.target,
        arguments=job.arguments,
        expires_at_ms=job.expires_at_ms,
    )
