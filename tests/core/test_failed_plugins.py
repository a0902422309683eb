"""A plugin that fails to start leaves nothing behind, and nothing that it knew is shown."""

import logging
import sys
import traceback
from types import SimpleNamespace

import httpx
import pytest
from msgspec.structs import replace

from onceward import (
    Adapter,
    ConfigError,
    Refusal,
    Registered,
    Service,
    Settings,
    Stage,
    hookimpl,
    open_gateway,
)
from onceward_plugins.http import Web
from tests.core.rig import LAMP, grant, request
from tests.core.test_plugins import HalfStarted, plugin
from tests.support.memory import target
from tests.support.web import ADMIN_TOKEN

pytestmark = pytest.mark.anyio

SECRET = "hunter" + "2"


class Shelf(Service):
    """Lets other plugins register things."""

    def __init__(self, host, settings):
        super().__init__(host, settings)
        self.things = Registered()
        self.things.add("its own")


def registers_then_fails(moment, register):
    class Faulty(Service):
        after = ("shelf", "http")

        def __init__(self, host, settings):
            super().__init__(host, settings)
            if moment in ("constructor", "constructor, then fails in start"):
                register(host)
            if moment == "constructor":
                raise RuntimeError

        async def start(self):
            if moment == "start":
                register(self.host)
            if moment == "a write":
                await self.host.write(lambda _: register(self.host))
            if moment == "after a commit":
                await self.host.write(lambda tx: tx.after_commit(lambda: register(self.host)))
            raise RuntimeError

    return plugin(service=Faulty)


MOMENTS = ["constructor", "constructor, then fails in start", "start", "a write", "after a commit"]


@pytest.mark.parametrize("moment", MOMENTS)
async def test_a_failed_plugin_loses_all_that_it_registered(rig, moment):
    heard, kept = [], SimpleNamespace()

    def hear(*news):
        heard.append(news)

    def register(host):
        kept.source = host.add_source("faulty")
        host.watch_receipts(hear)
        host.add_control("faulty.poke", hear)
        host.providers["home"].watch(status=hear, topology=hear, observation=hear)
        host.providers["home"].subscribe("knock", str, hear)
        host.add_adapter(lambda host: _Quiet(host, None)).host.set_status(True)
        host.need(Shelf).things.add("the failed plugin's")

    rig.plugins = {"faulty": registers_then_fails(moment, register), "shelf": plugin(service=Shelf)}
    rig.configure(
        "[plugins.shelf]\n[plugins.faulty]\n" + grant(LAMP, who="faulty:me") + grant(LAMP)
    )
    async with rig.open() as host:
        heard.clear()
        job = request(caller="faulty:me")
        with pytest.raises(Refusal, match="failed to start"):
            await kept.source.submit(replace(job, job_id="faulty:1"))
        assert rig.home.calls == []
        assert await rig.code() is None
        home = rig.home.host
        home.emit("knock", "twice")
        home.set_topology([target("light.other")])
        home.set_status(False)
        assert heard == []
        assert "knock" not in home.subscriptions
        assert not host.has_control("faulty.poke")
        assert not host.providers["faulty"].ready
        assert list(host.need(Shelf).things) == ["its own"]
        host.add_source("faulty")


class _Quiet(HalfStarted):
    start = Adapter.start


@pytest.mark.parametrize("moment", ["constructor", "start"])
async def test_a_job_that_a_plugin_submitted_as_it_failed_is_not_sent(rig, moment):
    answers = []

    def register(host):
        job = replace(request(caller="faulty:me"), job_id="faulty:1")
        answers.append(host.add_source("faulty").submit(job))

    rig.plugins = {"faulty": registers_then_fails(moment, register)}
    rig.configure("[plugins.faulty]\n" + grant(LAMP, who="faulty:me"))
    async with rig.open():
        assert (await answers[0]).stage == Stage.EDGE_REJECTED
    assert rig.home.calls == []


async def test_an_adapter_that_fails_to_construct_loses_its_controls(rig):
    class Faulty(_Quiet):
        def __init__(self, host, settings):
            host.add_control("half.poke", self.start)
            raise RuntimeError

    rig.plugins = {"half": plugin(adapter=Faulty)}
    rig.configure('[adapters.half]\ntype = "half"\n')
    async with rig.open() as host:
        assert not host.has_control("half.poke")


def _blurts(*_):
    raise RuntimeError(f"bad token {SECRET}")


def _exits(*_):
    sys.exit(SECRET)


def _cannot_import(*_):
    raise ImportError(SECRET)


def _at(moment, slip):
    if moment == "load":
        return SimpleNamespace(onceward_api=1, register_service=hookimpl(lambda: slip()))

    async def start(_):
        slip()

    members = {"__init__": slip} if moment == "constructor" else {"start": start}
    return plugin(service=type("Faulty", (Service,), members))


@pytest.mark.parametrize("slip", [_blurts, _exits, _cannot_import])
@pytest.mark.parametrize("moment", ["load", "constructor", "start"])
async def test_an_exceptions_text_reaches_no_log_health_or_error(rig, caplog, moment, slip):
    caplog.set_level(logging.DEBUG)
    rig.plugins = {"faulty": _at(moment, slip)}
    rig.configure("[plugins.faulty]\n")
    async with rig.open() as host:
        assert "at test_failed_plugins.py:" in (await host.ask("faults", dict))["faulty"]
        shown = f"{host.health()} {await host.findings()}"
    rig.plugins["faulty"].onceward_policy = True
    with pytest.raises(ConfigError) as refused:
        async with rig.open():
            pass
    assert SECRET not in shown + caplog.text + "".join(traceback.format_exception(refused.value))


class _Blurting(Settings, frozen=True):
    def __post_init__(self):
        _blurts()


@pytest.mark.parametrize("members", [{"settings_type": _Blurting}, {"check_settings": _blurts}])
async def test_an_exception_while_settings_are_checked_is_located_and_not_quoted(rig, members):
    rig.plugins = {"faulty": plugin(service=type("Faulty", (Service,), members))}
    rig.configure("[plugins.faulty]\n")
    with pytest.raises(ConfigError, match=r"plugins\.faulty: .*RuntimeError at test_") as refused:
        async with rig.open():
            pass
    assert SECRET not in "".join(traceback.format_exception(refused.value))


@pytest.mark.parametrize("moment", ["load", "constructor", "start"])
async def test_a_missing_module_is_named(rig, moment):
    rig.plugins = {"faulty": _at(moment, lambda *_: __import__("no_such_library"))}
    rig.configure("[plugins.faulty]\n")
    async with rig.open() as host:
        assert "needs the module no_such_library" in (await host.ask("faults", dict))["faulty"]


async def test_a_failed_plugin_leaves_no_route_page_or_menu_entry(tmp_path):
    async def answer() -> dict:
        return {}

    def register(host):
        web = host.need(Web)
        web.add_route("GET", "/v1/faulty", answer, roles="anyone")
        web.add_page("GET", "/faulty", answer, roles="anyone")
        web.add_navigation("Faulty", "/timeline")

    (tmp_path / "admin.token").write_text(ADMIN_TOKEN)
    config = tmp_path / "gateway.toml"
    config.write_text(
        '[plugins.faulty]\n[plugins.http]\nlisten = "127.0.0.1:0"\nadmin_token_file = "admin.token"'
    )
    async with open_gateway(
        config, plugins={"faulty": registers_then_fails("start", register)}
    ) as host:
        address, bearer = host.need(Web).link(""), {"authorization": f"Bearer {ADMIN_TOKEN}"}
        async with httpx.AsyncClient(base_url=address, headers=bearer, trust_env=False) as client:
            for path in ("/v1/faulty", "/faulty"):
                assert (await client.get(path)).status_code == 404
            page = (await client.get("/timeline")).text
            assert "Passes" in page
            assert "Faulty" not in page
