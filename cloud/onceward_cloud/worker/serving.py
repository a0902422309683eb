"""Starting and stopping a worker: its broker if that is embedded, its shards and its listener."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.resources import files
from pathlib import Path
from urllib.parse import urlsplit

import anyio
from starlette.types import ASGIApp

from onceward import Clock, ConfigError, Refusal
from onceward_cloud import retention
from onceward_cloud.cloud import Cloud
from onceward_cloud.embedded_broker import Broker
from onceward_cloud.page.handlers import FleetPages
from onceward_cloud.parts import Parts
from onceward_cloud.worker.access import OperatorGuard
from onceward_cloud.worker.api import Api
from onceward_cloud.worker.metrics import Metrics
from onceward_cloud.worker.share import Share
from onceward_plugins.http.application import Application
from onceward_plugins.http.limits import ConnectionLimits
from onceward_plugins.http.listener import Listener
from onceward_plugins.http.routes import Route
from onceward_plugins.http.settings import address
from onceward_plugins.http.shell import STATIC, PageShell

_PLACES = 512
_STARTING_S = 10
_PARTING_S = 5
_PRUNING_S = 600
_PRUNING_REST_S = 0.1

log = logging.getLogger("onceward")


@asynccontextmanager
async def serve(cloud: Cloud, parts: Parts, listen: str) -> AsyncIterator[None]:
    """Be a worker. A broker that is away does not stop the start, and is tried until it is back."""
    metrics = Metrics()
    share = Share(parts, metrics)
    async with AsyncExitStack() as stack:
        listener = _listen(listen, parts, _application(cloud, parts, share, metrics), metrics)
        stack.callback(listener.close)
        if parts.settings.broker.embedded:
            await _start_broker(stack, parts.settings.broker.url)
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        with anyio.move_on_after(_STARTING_S):
            await _admit_cloud(parts, tries=2)
        tasks.start_soon(_admit_cloud, parts)
        tasks.start_soon(share.run)
        tasks.start_soon(_keep_pruning, parts)
        with anyio.move_on_after(_STARTING_S):
            while not (share.is_ready or share.problem):
                await anyio.sleep(0.01)
        tasks.start_soon(listener.serve)
        log.info("Serving the API on %s", listener.url)
        yield
        with anyio.move_on_after(_PARTING_S):
            await listener.finish()


async def _admit_cloud(parts: Parts, tries: float = float("inf")) -> None:
    """The broker hangs up on a login whose roles change, so the first try may seem to fail."""
    pause_s = 0.05
    while tries > 0:
        try:
            await parts.logins.admit_cloud()
            return
        except Refusal as refusal:
            if pause_s > 1:
                log.warning("%s", refusal.detail)
        await anyio.sleep(pause_s)
        tries, pause_s = tries - 1, min(pause_s * 2, 30)


async def _keep_pruning(parts: Parts) -> None:
    """In small steps, so that jobs hardly wait. It does no harm that every worker does it."""
    database, keep = parts.database, parts.settings.keep_jobs
    while True:
        with suppress(Refusal):
            for backlog in await database.read(partial(retention.backlogs, keep=keep)):
                while await database.write(partial(retention.prune, backlog=backlog)):
                    await anyio.sleep(_PRUNING_REST_S)
        await anyio.sleep(_PRUNING_S)


async def _start_broker(stack: AsyncExitStack, url: str) -> None:
    try:
        await stack.enter_async_context(Broker(urlsplit(url).port or 1883))
    except OSError:
        raise ConfigError(
            f"broker.url: the embedded broker cannot listen on {url}. Stop the program that has "
            "that port. Several workers need a broker of their own."
        ) from None


def _application(cloud: Cloud, parts: Parts, share: Share, metrics: Metrics) -> ASGIApp:
    table, guard = Api(cloud, parts, share, metrics).table, OperatorGuard(parts, metrics)
    shell = PageShell(Clock(), table, guard)
    shell.folders.add("http", Path(str(files("onceward_plugins.http"))))
    shell.folders.add("cloud", Path(str(files("onceward_cloud.page"))))
    shell.navigation.add((0, "Fleet", "/"))
    static = Route(method="GET", path=STATIC, handler=shell.static, roles="anyone", is_page=True)
    for route in (static, *FleetPages(cloud, parts, guard).routes()):
        table.add(route)
    return guard.before(Application(table, guard, shell, guests_only=False))


def _listen(listen: str, parts: Parts, app: ASGIApp, metrics: Metrics) -> Listener:
    settings, tls = parts.settings.http, None
    if settings.cert_file:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        settings.load_certificate(tls)
    try:
        return Listener(
            address("--listen", listen),
            app,
            tls=tls,
            trusted_proxies=settings.trusted_proxies,
            limits=ConnectionLimits(places=_PLACES),
            on_full=lambda _: metrics.denied("QUEUE_FULL"),
        )
    except OSError as error:
        raise ConfigError(
            f"http.listen: cannot listen on {listen}: {error.strerror}. Stop the program "
            "that has it, or choose another address."
        ) from None
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
