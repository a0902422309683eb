"""The Cloud's operations, which the commands, the API and other programs all call.

Each checks its input and its operator's limits here, so no way in can skip them.
"""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import anyio
import msgspec
from msgspec import Meta
from sqlalchemy import Connection

from onceward import Refusal, read_settings
from onceward_cloud import enrolment, fleet, jobs, operators, record
from onceward_cloud.jobs import Order
from onceward_cloud.model import (
    ADMIN,
    Count,
    Entry,
    Gateway,
    Invited,
    Job,
    Name,
    Operator,
    Target,
)
from onceward_cloud.parts import Parts
from onceward_cloud.settings import CloudSettings
from onceward_plugins.cloudlink.wire import Enrolment, JoinRequest
from onceward_plugins.http import HttpError
from onceward_plugins.http.jobs import JobId

ValidSeconds = Annotated[int, Meta(ge=1, le=30 * 86_400)]


class Cloud:
    """What `open_cloud` yields. Each method raises `Refusal` for what it will not do.

    `by` is the operator who acts, and by default the administrator.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._keys = parts.keys
        self._read, self._write = parts.database.read, parts.database.write
        self._is_served = partial(fleet.is_served, takeover_s=parts.settings.takeover_s)

    async def gateways(
        self, *, after: str = "", limit: int = 10_000, by: Operator = ADMIN
    ) -> list[Gateway]:
        """The fleet by name, from the name `after` on."""
        after, limit = after and _name(after), _checked(limit, Count)

        def read(db: Connection) -> list[Gateway]:
            served = self._is_served(db)
            return [fleet.view(row, served) for row in fleet.listed(db, by, after, limit)]

        return await self._read(read)

    async def gateway(self, name: str, *, by: Operator = ADMIN) -> Gateway:
        """One gateway."""
        _check_sees(by, name)
        return await self._read(lambda db: fleet.view(fleet.get(db, name), self._is_served(db)))

    async def targets(self, name: str, *, by: Operator = ADMIN) -> list[Target]:
        """What a gateway exposes, with the last states that it reported."""
        _check_sees(by, name)
        return await self._read(
            lambda db: fleet.targets(db, fleet.get(db, name), self._is_served(db))
        )

    async def send(
        self,
        name: str,
        job_id: str,
        capability: str,
        target: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        expires_at_ms: int | None = None,
        by: Operator = ADMIN,
    ) -> Job:
        """Offer a job to a gateway, and wait for its receipt. A repeat gets the stored one."""
        _check_sees(by, name)
        if by.read_only:
            raise HttpError(403, "ROLE_DENIED", f"{by.name} may only read.")
        asked = {"job_id": job_id, "capability": capability, "target": target}
        more = {"arguments": dict(arguments or {}), "expires_at_ms": expires_at_ms}
        return await self._parts.offers.send(name, _checked(asked | more, Order), by)

    async def job(self, name: str, job_id: str, *, by: Operator = ADMIN) -> Job:
        """One of the operator's own jobs, as it stands. Nothing is sent."""
        _check_sees(by, name)
        job_id = _checked(job_id, JobId)
        if job := await self._read(lambda db: jobs.find_kept(db, name, by.name, job_id)):
            return jobs.view(job)
        raise Refusal("JOB_NOT_FOUND", f"{by.name} has sent {name} no job with this id.")

    async def jobs(
        self, name: str, *, before: int | None = None, limit: int = 100, by: Operator = ADMIN
    ) -> list[Job]:
        """Everybody's jobs at a gateway, newest first. They outlast its removal."""
        _check_sees(by, name)
        limit = _checked(limit, Count)

        def read(db: Connection) -> list[Job]:
            found = jobs.listed(db, name, before, limit)
            if not found and before is None:
                fleet.get(db, name)
            return found

        return await self._read(read)

    async def record(
        self,
        *,
        gateway: str | None = None,
        before: int | None = None,
        limit: int = 100,
        by: Operator = ADMIN,
    ) -> list[Entry]:
        """Who did what, newest first."""
        gateway, limit = gateway and _name(gateway), _checked(limit, Count)
        return await self._read(lambda db: record.entries(db, by, gateway, before, limit))

    async def invite(
        self, name: str, *, valid_s: int = 86_400, replace: bool = False, by: Operator = ADMIN
    ) -> Invited:
        """Invite one gateway. With `replace`, it takes the place of the one that has this name."""
        _check_admin(by)
        settings, terms = self._parts.settings, (_name(name), _checked(valid_s, ValidSeconds))
        return await self._write(
            lambda db: enrolment.invite(db, settings, self._keys, *terms, replace, by)
        )

    async def _enrol(self, request: JoinRequest) -> Enrolment:
        """Use an invitation up, as a gateway that joins does."""
        gateway = await self._write(lambda db: enrolment.enrol(db, self._keys, request))
        password = await self._parts.logins.create(gateway.id, gateway.shard)
        return enrolment.answer(gateway, self._parts.settings.broker, self._keys, password)

    async def remove(self, name: str, *, by: Operator = ADMIN) -> None:
        """Remove a gateway, or take its invitation back. Its jobs and its record stay."""
        _check_admin(by)
        await self._write(partial(fleet.remove, name=_name(name), by=by))

    async def trust(self, name: str, *, by: Operator = ADMIN) -> None:
        """Send offers again to a gateway that was cloned, now that only one copy runs."""
        _check_admin(by)
        await self._write(partial(fleet.trust, name=_name(name), by=by))

    async def rotate_key(self, *, by: Operator = ADMIN) -> int:
        """Make a new offer key, and return its number. Each gateway changes when next online."""
        _check_admin(by)
        return await self._write(partial(self._keys.rotate, by=by))

    async def create_token(
        self,
        name: str,
        *,
        read_only: bool = False,
        gateways: Sequence[str] | None = None,
        by: Operator = ADMIN,
    ) -> str:
        """Make an operator, and return the only copy of their token."""
        _check_admin(by)
        names = None if gateways is None else list(map(_name, gateways))
        asked = {"name": _name(name), "read_only": read_only, "gateways": names}
        operator = _checked(asked, Operator)
        return await self._write(lambda db: operators.create(db, self._keys, operator, by))

    async def tokens(self, *, by: Operator = ADMIN) -> list[Operator]:
        """The operators who have a token, without the administrator."""
        _check_admin(by)
        return await self._read(operators.everyone)

    async def revoke_token(self, name: str, *, by: Operator = ADMIN) -> None:
        """End an operator's token, on every worker at once."""
        _check_admin(by)
        await self._write(partial(operators.revoke, name=_name(name), by=by))


@asynccontextmanager
async def open_cloud(
    config: Path, *, serving: bool = False, listen: str | None = None
) -> AsyncIterator[Cloud]:
    """Open the Cloud that a `cloud.toml` describes, whether or not its workers run.

    With `serving`, this process is one of them, as `onceward cloud run` is. `listen` then
    takes the place of the file's address, so that several can run on one machine.
    """
    settings = read_settings(config, CloudSettings)
    try:
        async with anyio.create_task_group() as tasks:
            parts = Parts(settings, tasks)
            try:
                await parts.database.write(parts.prepare)
                cloud = Cloud(parts)
                if serving:
                    from onceward_cloud.worker.serving import serve

                    async with serve(cloud, parts, listen or settings.http.listen):
                        yield cloud
                else:
                    yield cloud
            finally:
                tasks.cancel_scope.cancel()
                parts.database.close()
    except BaseExceptionGroup as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
            error = error.exceptions[0]
        raise error from error.__cause__


def _checked(value: Any, kind: Any) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise Refusal("INVALID_REQUEST", f"{str(error)[:300]}.") from None


def _name(name: str) -> str:
    try:
        return str(msgspec.convert(name, Name))
    except msgspec.ValidationError:
        detail = "A name is 1 to 64 letters, digits, `_`, `.` or `-`, and starts with no sign."
        raise Refusal("INVALID_REQUEST", detail) from None


def _check_sees(by: Operator, name: str) -> None:
    """A gateway that is not the operator's looks like one that does not exist."""
    if _name(name) not in (by.gateways if by.gateways is not None else (name,)):
        raise fleet.not_found(name)


def _check_admin(by: Operator) -> None:
    if by != ADMIN:
        raise HttpError(403, "ROLE_DENIED", "Only the administrator may do this.")
