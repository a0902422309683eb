"""The fleet page's routes. However large the fleet, a page reads and shows a bounded part of it."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from sqlalchemy import Connection

from onceward import Refusal
from onceward_cloud import browser_sessions, fleet
from onceward_cloud.cloud import Cloud
from onceward_cloud.model import Name, Position
from onceward_cloud.parts import Parts
from onceward_cloud.worker.access import OperatorGuard, operator_of
from onceward_cloud.worker.api import READERS, SENDERS
from onceward_plugins.cloudlink.wire import POWER, parse
from onceward_plugins.http import Call, Page, Redirect
from onceward_plugins.http.application import SIGN_IN
from onceward_plugins.http.jobs import JobId
from onceward_plugins.http.routes import Handler, Method, Roles, Route
from onceward_plugins.http.sign_in import Destination, SignInForm

GATEWAYS_SHOWN = 50
JOBS_SHOWN = 20


class FleetView(Struct, frozen=True, kw_only=True):
    """Which part of the fleet to show."""

    search: Annotated[str, Meta(max_length=64, pattern=r"\A[^\x00]*\Z")] = ""
    state: Literal["enrolled", "online", "offline", "cloned"] = "enrolled"
    after: Name | None = None


class GatewayView(Struct, frozen=True, kw_only=True):
    """Which of a gateway's jobs to show."""

    before: Position | None = None


class JobForm(Struct, frozen=True, kw_only=True):
    """Its `job_id` comes with the page, so a form that is sent twice is one job."""

    job_id: JobId
    capability: str
    target: str
    arguments: str = ""


class FleetPages:
    """The handlers of the fleet, of one gateway, and of signing in and out."""

    def __init__(self, cloud: Cloud, parts: Parts, guard: OperatorGuard) -> None:
        self._cloud = cloud
        self._parts = parts
        self._guard = guard

    def routes(self) -> list[Route]:
        routes: list[tuple[Method, str, Handler, Roles]] = [
            ("GET", "/", self.fleet, READERS),
            ("GET", "/gateways/{name}", self.gateway, READERS),
            ("POST", "/gateways/{name}/jobs", self.send, SENDERS),
            ("GET", SIGN_IN, self.ask_for_token, "anyone"),
            ("POST", SIGN_IN, self.sign_in, "anyone"),
            ("POST", "/sign-out", self.sign_out, READERS),
        ]
        return [
            Route(method=method, path=path, handler=handler, roles=roles, is_page=True)
            for method, path, handler, roles in routes
        ]

    async def fleet(self, call: Call, query: FleetView) -> Page:
        by, after = operator_of(call), query.after or ""
        wanted = fleet.STATES[query.state], fleet.name_has(query.search.strip())

        def read(db: Connection) -> dict[str, Any]:
            served = fleet.is_served(db, self._parts.settings.takeover_s)
            rows = fleet.listed(db, by, after, GATEWAYS_SHOWN + 1, *wanted)
            return {
                "gateways": [fleet.view(row, served) for row in rows[:GATEWAYS_SHOWN]],
                "has_more": len(rows) > GATEWAYS_SHOWN,
                "counts": fleet.count(db, by, fleet.STATES),
            }

        return Page("cloud/fleet.html", query=query, **await self._parts.database.read(read))

    async def gateway(self, call: Call, name: Name, query: GatewayView) -> Page:
        by = operator_of(call)
        gateway = await self._cloud.gateway(name, by=by)
        jobs = await self._cloud.jobs(name, before=query.before, limit=JOBS_SHOWN + 1, by=by)
        return Page(
            "cloud/gateway.html",
            gateway=gateway,
            targets=await self._cloud.targets(name, by=by),
            jobs=jobs[:JOBS_SHOWN],
            has_more=len(jobs) > JOBS_SHOWN,
            query=query,
            power=POWER,
        )

    async def send(self, call: Call, name: Name, form: JobForm) -> Redirect:
        try:
            arguments = parse((form.arguments.strip() or "{}").encode())
        except Refusal:
            arguments = None
        if not isinstance(arguments, dict):
            detail = 'Write the arguments as a JSON object with plain quotes: `{"percent": 40}`.'
            raise Refusal("INVALID_ARGUMENTS", detail)
        asked = form.job_id, form.capability, form.target, arguments
        await self._cloud.send(name, *asked, by=operator_of(call))
        return Redirect(f"/gateways/{name}#jobs")

    async def ask_for_token(self, query: Destination) -> Page:
        return Page("cloud/sign_in.html", next=query.path)

    async def sign_in(self, call: Call, form: SignInForm) -> Redirect:
        call._cookie = await self._guard.sign_in(call.request, form.token), browser_sessions.LIFE_S
        return Redirect(form.path)

    async def sign_out(self, call: Call) -> Redirect:
        await self._guard.sign_out(call.request)
        call._cookie = "", 0
        return Redirect(SIGN_IN)
