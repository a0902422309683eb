import asyncio
import json
import logging
import os
import sys
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from onceward import (
    Adapter,
    Arguments,
    Binding,
    Capability,
    ConfigError,
    Operation,
    Outcome,
    Refusal,
    Service,
    hookimpl,
)
from tests.core.rig import LAMP, grant, request
from tests.support.memory import target
from tests.support.processes import GatewayProcess, onceward
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

CODE = "493817"


class Code(Arguments, frozen=True):
    code: str


def plugin(policy=False, **registered):
    hooks = {f"register_{name}": _hook(value) for name, value in registered.items()}
    return SimpleNamespace(onceward_api=1, onceward_policy=policy, **hooks)


def _hook(value):
    return hookimpl(lambda: value)


def keypad(translate=lambda given, _: Operation("code", {"code": given.code})):
    capability = Capability(
        id="test.code.v1",
        summary="Set a code.",
        arguments=Code,
        kinds=("light",),
        threats="None.",
        secret_fields=("code",),
    )
    binding = Binding(
        capability=capability.id, adapter="memory", operations=("code",), translate=translate
    )
    return plugin(capabilities=[capability], bindings=[binding])


def with_policy(policy):
    class Guard(Service):
        def __init__(self, host, settings):
            super().__init__(host, settings)
            host.add_policy(policy)

    return plugin(policy=True, service=Guard)


async def test_a_secret_reaches_the_provider_and_nothing_else(rig, caplog):
    async def echo(_, operation):
        if len(rig.home.calls) == 1:
            return Outcome.rejected(f"bad code '{operation.data['code']}'")
        raise ValueError(operation.data)

    caplog.set_level(logging.DEBUG)
    rig.plugins, rig.home.answer = {"keypad": keypad()}, echo
    listed = grant(LAMP, capability="test.code.v1", more=f'arguments = {{ code = "{CODE}" }}')
    rig.configure("[plugins.keypad]\n" + listed)
    async with rig.open():
        receipts = [
            await rig.send(job, capability="test.code.v1", **change)
            for job, change in enumerate(
                [
                    {"arguments": {"code": CODE}},
                    {"arguments": {"code": CODE}},
                    {"arguments": {"code": CODE}, "caller": "test:other"},
                    {"arguments": {"code": int(CODE)}},
                    {"arguments": {"code": "1", CODE: CODE}},
                ]
            )
        ]
        everything = repr(receipts).encode() + caplog.text.encode() + rig.stored_bytes()
    assert rig.home.calls == [("light.lamp", {"code": CODE})] * 2
    assert CODE.encode() not in everything


@pytest.mark.parametrize(
    ("translate", "code"),
    [(lambda *_: Operation("restart"), "OPERATION_DENIED"), (lambda *_: 1 / 0, "PLUGIN_FAILED")],
)
async def test_a_binding_reaches_only_what_it_declared(rig, translate, code):
    rig.plugins = {"keypad": keypad(translate)}
    rig.configure("[plugins.keypad]\n" + grant(LAMP, capability="test.code.v1"))
    async with rig.open():
        assert await rig.code(capability="test.code.v1", arguments={"code": "1"}) == code
    assert rig.home.calls == []


def _refuses(_):
    raise Refusal("QUIET_HOURS", "Not now.")


@pytest.mark.parametrize(
    ("policy", "code"),
    [
        (lambda _: None, None),
        (_refuses, "QUIET_HOURS"),
        (lambda _: 1 / 0, "POLICY_DENIED"),
        (lambda _: False, "POLICY_DENIED"),
    ],
)
async def test_a_policy_can_only_refuse(rig, policy, code):
    rig.plugins = {"guard": with_policy(policy)}
    rig.configure("[plugins.guard]\n" + grant(LAMP))
    async with rig.open():
        assert await rig.code(1) == code
        assert await rig.code(2, caller="test:other") == "CAPABILITY_DENIED"


class FailsToStart(Service):
    async def start(self):
        raise RuntimeError("no such luck")


class Unlisted(Service):
    async def start(self):
        self.host.need(FailsToStart)


def _offering(**wrong):
    right = {"id": "a.b.v1", "summary": "", "arguments": Code, "kinds": ("light",), "threats": ""}
    hook = hookimpl(lambda: [Capability(**right | wrong)])
    return SimpleNamespace(onceward_api=1, register_capabilities=hook)


class BadTables(Service):
    migrations = ("CREATE TABLE",)


@hookimpl(wrapper=True)
def _wrapper():
    return (yield)


@pytest.mark.parametrize(
    ("faulty", "fault"),
    [
        (SimpleNamespace(onceward_api=2), "is for plugin API 2"),
        (SimpleNamespace(), "declares no `onceward_api`"),
        (SimpleNamespace(onceward_api=1, register_bindings=_wrapper), "wrappers are refused"),
        (SimpleNamespace(onceward_api=1, register_service=lambda: Service), "not marked @hookimpl"),
        (plugin(capabilities=["power"]), "wrong type"),
        (plugin(service=FailsToStart), "starting it raised RuntimeError at test_plugins.py:"),
        (_offering(id="power"), "is not a capability id"),
        (_offering(kinds="light"), "with the comma"),
        (plugin(service=Unlisted), "list its plugin in `needs`"),
        (plugin(service=BadTables), "migration failed"),
    ],
)
async def test_a_faulty_plugin_is_named_and_the_rest_work_unless_it_is_a_policy(rig, faulty, fault):
    rig.plugins = {"faulty": faulty}
    rig.configure("[plugins.faulty]\n" + grant(LAMP))
    async with rig.open() as host:
        assert fault in (await host.ask("faults", dict))["faulty"]
        assert await rig.code() is None
    faulty.onceward_policy = True
    with pytest.raises(ConfigError, match=r"plugins\.faulty: .*would allow more"):
        async with rig.open():
            pass


class HalfStarted(Adapter):
    async def start(self):
        self.host.add_control("half.poke", self.start)
        self.host.set_topology([target("switch.plug")])
        self.host.set_status(True)
        raise RuntimeError

    def check(self, target, operation):
        pass

    async def invoke(self, target, operation):
        return Outcome.accepted()


class FailsBesideItsAdapter(FailsToStart):
    def __init__(self, host, settings):
        super().__init__(host, settings)
        host.add_control("half.poke", self.start)
        host.add_adapter(lambda host: type("Own", (HalfStarted,), {"start": _report})(host, None))


async def _report(adapter):
    adapter.host.set_topology([target("switch.plug")])
    adapter.host.set_status(True)


@pytest.mark.parametrize(
    ("table", "parts"),
    [
        ('[adapters.half]\ntype = "half"\n', {"adapter": HalfStarted}),
        ("[plugins.half]\n", {"service": FailsBesideItsAdapter}),
    ],
)
async def test_a_part_that_fails_to_start_takes_no_job_command_or_reload(rig, table, parts):
    rig.plugins = {"half": plugin(**parts)}
    rig.configure(table + grant(LAMP, "half/switch.plug"))
    async with rig.open() as host:
        await host.ask("reload", None)
        assert not host.has_control("half.poke")
        assert [await rig.code(1, "half/switch.plug"), await rig.code(2)] == [
            "PROVIDER_UNAVAILABLE",
            None,
        ]


async def _awaits_a_cancelled_future(*_):
    future = asyncio.get_running_loop().create_future()
    future.cancel()
    await future


async def _exits(*_):
    sys.exit(1)


@pytest.mark.parametrize("slip", [_awaits_a_cancelled_future, _exits])
async def test_a_library_that_exits_or_leaks_a_cancellation_stops_nothing_else(rig, slip):
    rig.plugins = {"slips": plugin(service=type("Slips", (Service,), {"run": slip}))}
    rig.configure("[plugins.slips]\n" + grant(LAMP))
    async with rig.open() as host:
        await until(lambda: any("crashed" in part.detail for part in host.health().parts))
        rig.home.answer = slip
        assert await rig.code(1) == "PROVIDER_OUTCOME_UNKNOWN"
        del rig.home.answer
        assert await rig.code(2) is None


def test_text_in_place_of_a_tuple_is_refused():
    with pytest.raises(TypeError, match="with the comma"):
        Binding(capability="a.b.v1", adapter="a", operations=("light.turn_on"), translate=print)


async def test_a_clash_has_no_silent_winner(rig):
    rig.plugins = {"one": keypad(), "two": keypad()}
    rig.configure("[plugins.one]\n[plugins.two]\n" + grant(LAMP))
    async with rig.open() as host:
        assert set(await host.ask("faults", dict)) == {"one", "two"}
        assert "test.code.v1" not in host.capabilities
        assert await rig.code() is None


async def test_a_missing_need_is_named(rig):
    class Needy(Service):
        needs = ("http",)

    rig.plugins = {"needy": plugin(service=Needy)}
    rig.configure("[plugins.needy]\n")
    with pytest.raises(ConfigError, match=r"plugins\.needy: it needs \[plugins\.http\]"):
        async with rig.open():
            pass


async def test_migrations_run_once_each_and_a_newer_format_is_refused(rig):
    def version(*scripts):
        return {"notes": plugin(service=type("Notes", (Service,), {"migrations": scripts}))}

    scripts = ("CREATE TABLE notes (a); INSERT INTO notes VALUES (1)", "ALTER TABLE notes ADD b")
    rig.configure("[plugins.notes]\n")
    for count, row in ((1, (1,)), (2, (1, None)), (2, (1, None))):
        rig.plugins = version(*scripts[:count])
        async with rig.open() as host:
            assert await host.read(lambda tx: tx.rows("SELECT * FROM notes")) == [row]
    rig.plugins = version(scripts[0])
    with pytest.raises(Exception, match="newer version of plugin notes"):
        async with rig.open():
            pass


def test_installed_plugins_are_imported_only_when_named_and_cannot_hang_a_start(
    tmp_path, monkeypatch
):
    sources = {
        "raises": "import no_such_library",
        "hangs": "import threading; threading.Event().wait()",
        "unnamed": f"open({str(tmp_path / 'imported')!r}, 'w')",
    }
    info = tmp_path / "extras-1.2.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: extras\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(
        "[onceward]\n" + "".join(f"{name} = extras_{name}\n" for name in sources)
    )
    for name, source in sources.items():
        (tmp_path / f"extras_{name}.py").write_text(source)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    config = tmp_path / "gateway.toml"
    config.write_text("[plugins.raises]\n[plugins.hangs]\n")
    with GatewayProcess(config) as gateway:
        assert "hangs is not running: it did not load within 10 s" in gateway.log
        assert gateway.stop() == 0
    config.write_text("[plugins.raises]\n")
    listed = {
        row["name"]: row for row in json.loads(onceward("plugins", "-c", config, "--json").stdout)
    }
    assert "module no_such_library, which is not installed" in listed["raises"]["fault"]
    assert [listed["unnamed"][key] for key in ("package", "version", "state")] == [
        "extras",
        "1.2",
        "installed",
    ]
    assert "homeassistant:light.turn_on" in listed["power"]["operations"]
    assert not (tmp_path / "imported").exists()


def test_a_slow_boot_leaves_out_no_built_in(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys, time\n"
        "def slow_disk(event, arguments):\n"
        "    if event == 'exec' and arguments[0].co_filename.endswith('/power.py'):\n"
        "        print('slow', file=sys.stderr)\n"
        "        time.sleep(10.5)\n"
        "sys.addaudithook(slow_disk)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    (tmp_path / "gateway.toml").touch()
    result = onceward("check", "-c", tmp_path / "gateway.toml")
    assert (result.returncode, result.stderr) == (0, "slow\n")


async def test_a_job_submitted_while_starting_is_not_taken_for_the_last_runs(rig):
    class Eager(Service):
        async def start(self):
            job = replace(request(caller="eager:me"), job_id="eager:1")
            self.answer = self.host.add_source("eager").submit(job)
            await until(lambda: rig.home.calls)

    release = rig.stall()
    rig.plugins = {"eager": plugin(service=Eager)}
    rig.configure("[plugins.eager]\n" + grant(LAMP, who="eager:me"))
    async with rig.open() as host:
        release.set()
        assert (await host.need(Eager).answer).stage == "provider-accepted"


@pytest.mark.anyio
@pytest.mark.parametrize("added", ["[plugins.late]\n", grant(LAMP, capability="late.thing.v1")])
async def test_a_reload_says_that_a_new_plugin_needs_a_restart(rig, tmp_path, monkeypatch, added):
    async with rig.open() as host:
        info = tmp_path / "site/late-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text("Name: late\nVersion: 1\n")
        (info / "entry_points.txt").write_text("[onceward]\nlate = late\n")
        monkeypatch.syspath_prepend(info.parent)
        rig.configure(added)
        with pytest.raises(ConfigError, match="Restart the gateway to load late"):
            await host.ask("reload", type(None))
