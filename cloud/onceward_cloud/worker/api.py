"""The Cloud's routes. Each decodes a request and calls one operation, as the token's operator."""

from functools import cache
from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward_cloud.cloud import Cloud, ValidSeconds
from onceward_cloud.jobs import Order
from onceward_cloud.model import (
    Count,
    Entries,
    Gateway,
    Gateways,
    Invited,
    Job,
    Jobs,
    Name,
    Operator,
    Operators,
    Position,
    Rotation,
    Targets,
    Token,
)
from onceward_cloud.parts import Parts
from onceward_cloud.store.database import Unavailable
from onceward_cloud.worker.access import operator_of
from onceward_cloud.worker.metrics import Metrics
from onceward_cloud.worker.share import Share
from onceward_plugins.cloudlink.wire import Enrolment, JoinRequest
from onceward_plugins.http import Call, HttpError, Reply, Role, is_loopback
from onceward_plugins.http.jobs import JobId
from onceward_plugins.http.monitoring import METRICS_TYPE, Alive
from onceward_plugins.http.openapi import document
from onceward_plugins.http.routes import Handler, Method, Roles, Route, RouteTable

_ADMIN: tuple[Role, ...] = ("admin",)
SENDERS: tuple[Role, ...] = ("admin", "caller")
READERS: tuple[Role, ...] = ("admin", "caller", "viewer")


class _Strict(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A mistyped limit must not become no limit."""


class FleetQuery(_Strict, frozen=True):
    after: Name | None = None
    limit: Count = 10_000


class HistoryQuery(_Strict, frozen=True):
    before: Position | None = None
    limit: Count = 100


class RecordQuery(HistoryQuery, frozen=True):
    gateway: Name | None = None


class NewInvitation(_Strict, frozen=True):
    name: Name
    valid_s: ValidSeconds = 86_400
    replace: bool = False


class NewToken(Operator, frozen=True, forbid_unknown_fields=True):
    """An operator to make a token for."""


class Readiness(Struct, frozen=True):
    ready: Annotated[bool, Meta(description="It has its database and its broker.")]


class Api:
    """The handlers. Their docstrings are the OpenAPI document's summaries."""

    def __init__(self, cloud: Cloud, parts: Parts, share: Share, metrics: Metrics) -> None:
        self._cloud = cloud
        self._parts = parts
        self._share = share
        self._metrics = metrics
        self.table = RouteTable()
        self._document = cache(lambda: document(self.table, "Onceward Cloud"))
        routes: list[tuple[Method, str, Handler, Roles]] = [
            ("GET", "/v1/gateways", self.gateways, READERS),
            ("GET", "/v1/gateways/{name}", self.gateway, READERS),
            ("DELETE", "/v1/gateways/{name}", self.remove, _ADMIN),
            ("POST", "/v1/gateways/{name}/trust", self.trust, _ADMIN),
            ("GET", "/v1/gateways/{name}/targets", self.targets, READERS),
            ("POST", "/v1/gateways/{name}/jobs", self.send, SENDERS),
            ("GET", "/v1/gateways/{name}/jobs", self.jobs, READERS),
            ("GET", "/v1/gateways/{name}/jobs/{job_id:path}", self.job, SENDERS),
            ("POST", "/v1/invitations", self.invite, _ADMIN),
            ("POST", "/v1/enrolments", self.enrol, "anyone"),
            ("POST", "/v1/key-rotations", self.rotate_key, _ADMIN),
            ("GET", "/v1/tokens", self.tokens, _ADMIN),
            ("POST", "/v1/tokens", self.create_token, _ADMIN),
            ("DELETE", "/v1/tokens/{name}", self.revoke_token, _ADMIN),
            ("GET", "/v1/record", self.record, READERS),
            ("GET", "/healthz", self.alive, "anyone"),
            ("GET", "/readyz", self.ready, "anyone"),
            ("GET", "/metrics", self.metrics, READERS),
            ("GET", "/openapi.json", self.openapi, "anyone"),
        ]
        for method, path, handler, roles in routes:
            kind = METRICS_TYPE if handler == self.metrics else None
            self.table.add(
                Route(method=method, path=path, handler=handler, roles=roles, media_type=kind)
            )

    async def gateways(self, call: Call, query: FleetQuery) -> Gateways:
        """List the fleet by name, with who is online and since when."""
        after, by = query.after or "", operator_of(call)
        return Gateways(await self._cloud.gateways(after=after, limit=query.limit, by=by))

    async def gateway(self, call: Call, name: Name) -> Gateway:
        """Read one gateway."""
        return await self._cloud.gateway(name, by=operator_of(call))

    async def remove(self, call: Call, name: Name) -> None:
        """Remove a gateway, or take its invitation back."""
        await self._cloud.remove(name, by=operator_of(call))

    async def trust(self, call: Call, name: Name) -> None:
        """Send offers again to a gateway that was cloned."""
        await self._cloud.trust(name, by=operator_of(call))

    async def targets(self, call: Call, name: Name) -> Targets:
        """List what a gateway exposes, with the states that it last reported."""
        return Targets(await self._cloud.targets(name, by=operator_of(call)))

    async def send(self, call: Call, name: Name, body: Order) -> Reply[Job]:
        """Offer a job, and wait for its receipt. A repeat gets the stored receipt.

        The status is 202 if no receipt has come. The job may then have run, or may yet.
        """
        asked = body.job_id, body.capability, body.target, body.arguments
        with self._metrics.job_seconds.time():
            job = await self._cloud.send(
                name, *asked, expires_at_ms=body.expires_at_ms, by=operator_of(call)
            )
        return Reply(job, 200 if job.receipt_at_ms else 202)

    async def jobs(self, call: Call, name: Name, query: HistoryQuery) -> Jobs:
        """List everybody's jobs at a gateway, newest first."""
        by = operator_of(call)
        return Jobs(await self._cloud.jobs(name, before=query.before, limit=query.limit, by=by))

    async def job(self, call: Call, name: Name, job_id: JobId) -> Job:
        """Read one of your own jobs."""
        return await self._cloud.job(name, job_id, by=operator_of(call))

    async def invite(self, call: Call, body: NewInvitation) -> Invited:
        """Make a one-time invitation."""
        return await self._cloud.invite(
            body.name, valid_s=body.valid_s, replace=body.replace, by=operator_of(call)
        )

    async def enrol(self, call: Call, body: JoinRequest) -> Enrolment:
        """Join by an invitation. `onceward cloudlink join` calls this."""
        request = call.request
        is_local = request.client and is_loopback(request.client.host)
        if request.scope["scheme"] != "https" and not is_local:
            detail = "Joining needs HTTPS. If a proxy ends it, name that in trusted_proxies."
            raise HttpError(403, "TLS_REQUIRED", detail)
        try:
            return await self._cloud._enrol(body)
        except Unavailable as error:  # Its cause is not for strangers.
            raise HttpError(503, error.code, "Its database is away. Join again later.") from None

    async def rotate_key(self, call: Call) -> Rotation:
        """Make a new offer key. Each gateway changes to it when it is next online."""
        return Rotation(await self._cloud.rotate_key(by=operator_of(call)))

    async def tokens(self, call: Call) -> Operators:
        """List the operators who have a token."""
        return Operators(await self._cloud.tokens(by=operator_of(call)))

    async def create_token(self, call: Call, body: NewToken) -> Token:
        """Make an operator's token."""
        token = await self._cloud.create_token(
            body.name, read_only=body.read_only, gateways=body.gateways, by=operator_of(call)
        )
        return Token(token)

    async def revoke_token(self, call: Call, name: Name) -> None:
        """End an operator's token."""
        await self._cloud.revoke_token(name, by=operator_of(call))

    async def record(self, call: Call, query: RecordQuery) -> Entries:
        """Read the record of who did what, newest first."""
        entries = await self._cloud.record(
            gateway=query.gateway, before=query.before, limit=query.limit, by=operator_of(call)
        )
        return Entries(entries)

    async def alive(self) -> Alive:
        """Say that this worker runs."""
        return Alive()

    async def ready(self) -> Reply[Readiness]:
        """Say whether this worker can serve. The status is 503 if it cannot."""
        is_ready = self._share.is_ready
        return Reply(Readiness(is_ready), 200 if is_ready else 503)

    async def metrics(self, call: Call) -> bytes:
        """Give this worker's metrics, for Prometheus."""
        if operator_of(call).gateways is not None:
            raise HttpError(403, "ROLE_DENIED", "Metrics need a token for the whole fleet.")
        return await self._parts.database.read(self._metrics.render)

    async def openapi(self) -> dict[str, Any]:
        """This document."""
        return self._document()
