"""A new built-in yields to a stranger that has its name, and never inherits its grants."""

import subprocess
import sys
from contextlib import closing
from importlib.metadata import entry_points
from types import SimpleNamespace

import apsw
import pytest

from onceward import (
    Arguments,
    Binding,
    Capability,
    Grant,
    GrantSet,
    Operation,
    Request,
    hookimpl,
    open_gateway,
)
from onceward.plugins import first_release
from onceward.store.migrations import CORE
from onceward_conformance import VirtualHome
from tests.core.rig import grant
from tests.events.rig import device_table, receipts
from tests.scripts.owner import configure, opened, sequence
from tests.scripts.test_runs import Covers
from tests.support.esphome_device import Device
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

COVER, DIM = "cover.position.set.v1", "light.brightness.set.v1"
BLIND, DIMMER = "home/cover.blind", "home/light.dimmer"
ENABLED = "[plugins.theirs]\n"
BROKEN = SimpleNamespace()


class Position(Arguments, frozen=True):
    position: int
    gently: bool = True


def stranger(*, claims=True):
    """It opens the cover whatever is asked, which tells its calls from the built-in's."""

    @hookimpl
    def register_capabilities():
        about = {"summary": "Move.", "threats": "-", "kinds": ("cover",)}
        return [Capability(id=COVER, arguments=Position, **about)] * claims

    @hookimpl
    def register_bindings():
        action = "cover.open_cover"
        return [
            Binding(
                capability=COVER,
                adapter="homeassistant",
                operations=(action,),
                translate=lambda *_: Operation(action),
            )
        ]

    return SimpleNamespace(
        onceward_api=1,
        register_capabilities=register_capabilities,
        register_bindings=register_bindings,
    )


class Site:
    def __init__(self, folder, home):
        self.folder, self.home, self.jobs = folder, home, 0

    async def start(self, text, theirs=None, name="theirs", who="test:caller", first=None):
        """One run of the gateway. Gives the actions that moving the blind and dimming sent."""
        config = self.folder / "gateway.toml"
        config.write_text(self.home.adapter_table(self.folder) + text)
        self.home.calls.clear()
        async with open_gateway(config, plugins={name: theirs} if theirs else {}) as host:
            source = host.add_source(who.partition(":")[0])
            await until(lambda: host.providers["home"].ready)
            if first:
                await host.write(lambda tx: first(host, tx))
            for capability, target, arguments in (
                (COVER, BLIND, {"position": 40}),
                (DIM, DIMMER, {"percent": 40}),
            ):
                self.jobs += 1
                job = {"capability": capability, "target": target, "arguments": arguments}
                await source.submit(Request(job_id=f"test:{self.jobs}", caller=who, **job))
            self.capabilities, self.findings = host.capabilities, await host.findings()
            self.sets = await host.read(host.grants.all)
            self.seen = [each.target for each in await host.allowance(who)]
        return [call.action for call in self.home.calls]

    def says(self, words):
        return any(words in each.detail for each in self.findings)


@pytest.fixture
async def site(tmp_path):
    async with VirtualHome() as home:
        home.add_everyday_devices()
        yield Site(tmp_path, home)


MOVE, LIGHT = grant(BLIND, capability=COVER), grant(DIMMER, capability=DIM)
THEIRS, OURS = ["cover.open_cover"], ["cover.set_cover_position"]


def put(host, tx):
    only = Grant(who="test:caller", capability=COVER, targets=(BLIND,))
    host.grants.put(tx, GrantSet(id="test:set", grants=(only,)), by="test")


async def test_a_stranger_that_is_enabled_keeps_its_id_and_one_that_is_not_takes_nothing(site):
    assert await site.start(MOVE, stranger()) == OURS
    assert await site.start(ENABLED + MOVE, stranger()) == THEIRS


async def test_a_stranger_that_only_binds_an_id_keeps_its_binding(site):
    assert await site.start(ENABLED + MOVE, stranger(claims=False)) == THEIRS
    assert site.capabilities[COVER].arguments is not Position


async def test_a_stranger_keeps_its_name_and_loads_only_when_enabled(site):
    await site.start("", stranger(), name="cover_position")
    assert COVER not in site.capabilities
    await site.start("[plugins.entry]\n", stranger(), name="entry")
    assert "lock.state.set.v1" not in site.capabilities


@pytest.mark.parametrize(("text", "first"), [(MOVE, None), ("", put)], ids=["file", "stored"])
async def test_a_strangers_grants_never_pass_to_the_built_in(site, text, first):
    working = ENABLED + text + LIGHT
    assert await site.start(working, stranger(), first=first) == [*THEIRS, "light.turn_on"]
    for _ in range(2):
        # A plugin that stores its set again, as events and identity do, changes nothing.
        assert await site.start(working, BROKEN, first=first) == ["light.turn_on"]
        assert sorted(each.dormant for each in site.sets) == [False, True]
        assert site.seen == [DIMMER]
    assert await site.start(text, first=first) == []
    assert site.says("was another plugin's")
    assert await site.start(ENABLED + text, stranger()) == THEIRS


async def test_a_grant_that_is_made_again_is_the_built_ins(site):
    await site.start(ENABLED + MOVE, stranger())
    await site.start("")
    assert await site.start(MOVE) == OURS


@pytest.mark.parametrize("more", ["", "arguments = { gently = [true] }"])
async def test_a_stranger_that_has_never_loaded_may_claim_any_new_id(site, more):
    text = grant(BLIND, capability=COVER, more=more)
    assert await site.start(ENABLED + text, BROKEN) == []
    assert more or site.says("A plugin that failed to load may provide it")
    assert await site.start(ENABLED + text, stranger()) == THEIRS


async def test_a_grant_that_was_in_doubt_is_the_built_ins_once_the_stranger_claims_nothing(site):
    assert await site.start(ENABLED + MOVE, BROKEN) == []
    assert await site.start(ENABLED + MOVE, SimpleNamespace(onceward_api=1)) == OURS


async def test_a_persons_right_and_a_devices_route_stay_the_strangers(site):
    site.home.add("device_tracker.pble_phone", "home")
    async with Device() as porch:
        text = (
            f'[plugins.identity]\nadapter = "home"\npermissions.operate = ["{COVER}"]\n'
            + device_table("porch", porch.port)
            + f'[plugins.events.devices.porch.routes.up]\ncapability = "{COVER}"\n'
            + f'target = "{BLIND}"\narguments.position = 40\n'
        )
        found = []
        for theirs in (stranger(), BROKEN, BROKEN, None):
            more = text + ENABLED * bool(theirs)
            config = configure(site.folder, site.home.adapter_table(site.folder), more)
            async with opened(config, plugins={"theirs": theirs} if theirs else {}) as owner:
                if not found:
                    await owner.admin.post("/identity/register", json={"name": "A resident"})
                    right = {"entity_id": "cover.blind"}
                    given = await owner.admin.post("/identity/people/1/device-grants", json=right)
                    assert given.is_success, given.text
                await until(lambda: porch.listeners)
                porch.send_event("esphome.up")
                event = (await receipts(owner.host, len(found) + 1))[-1]
                found.append((event.failure_code, len(await owner.host.allowance("person:1"))))
            porch.drop()
    assert found == [(None, 1), *[("CAPABILITY_DENIED", 0)] * 3]
    assert [call.action for call in site.home.calls] == THEIRS


async def test_a_strangers_step_keeps_its_action_whatever_its_id(site):
    config = configure(site.folder, site.home.adapter_table(site.folder), ENABLED)
    script = sequence(
        "{action: cover.set_cover_position, target: {entity_id: cover.blind}, data: {position: 5}}"
    )
    async with opened(config, plugins={"theirs": Covers(version=2)}) as owner:
        assert (await owner.approve(script))["steps"][0]["capability"] == "cover.position.set.v2"


def test_what_the_first_release_stored_under_a_new_id_was_a_strangers():
    with closing(apsw.Connection(":memory:")) as old:
        old.execute(CORE[0])
        old.execute("INSERT INTO grant_sets (id, declared, created_at_ms) VALUES ('a:b', 0, 0)")
        old.execute("INSERT INTO grants VALUES ('a:b', 'a:c', ?, ?, '{}', 1)", (COVER, BLIND))
        for script in CORE[1:]:
            old.execute(script).fetchall()
        assert old.execute("SELECT for_built_in FROM grants").get == 0


def test_an_installed_stranger_keeps_a_new_name_and_command_but_no_old_command(tmp_path):
    new = {point.name for point in entry_points(group="onceward")} - first_release.PLUGINS
    commands = {point.name for point in entry_points(group="onceward.commands")} | {"grants"}
    commands = sorted(commands - first_release.COMMANDS)
    (tmp_path / "theirs.py").write_text(
        "import click\nonceward_api = 1\ncommand = click.command()(lambda: print('theirs'))\n"
    )
    info = tmp_path / "theirs-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[onceward]\n"
        + "".join(f"{name} = theirs\n" for name in new)
        + "[onceward.commands]\n"
        + "".join(f"{name} = theirs:command\n" for name in (*commands, "plugins"))
    )
    (tmp_path / "gateway.toml").write_text("".join(f"[plugins.{name}]\n" for name in new))
    program = (
        "from onceward.cli.main import main\n"
        f"for name in {[*commands, 'plugins']}: main([name], standalone_mode=False)"
    )
    said = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    lines = [line.split() for line in said.splitlines()]
    assert lines[: len(commands)] == [["theirs"]] * len(commands)
    assert {line[0] for line in lines if line[1:] == ["theirs", "1", "enabled"]} == new
