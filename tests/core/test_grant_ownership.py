"""A grant owns its device and its count. Neither hangs on a shared name or a place in the file."""

import pytest

from onceward import Finding, Grant, GrantSet
from tests.core.flaky import BLINK, Flaky
from tests.core.rig import LAMP, PLUG, POWER, grant
from tests.support.memory import target

pytestmark = pytest.mark.anyio

GARAGE = "home/switch.garage"
ONCE_ON = grant(LAMP, more="arguments = { value = true }\nmax_uses = 1")
OFF = grant(LAMP, more="arguments = { value = false }")


def swap(rig):
    """The plug is renamed to the garage, and another device takes its old name."""
    rig.home.targets = [
        target("light.lamp"),
        target("switch.garage", id="switch.plug-id"),
        target("switch.plug", id="new"),
    ]
    rig.home.host.set_topology(rig.home.targets)


async def reload(rig, text):
    rig.configure(text)
    await rig.host.ask("reload", type(None))


async def codes(rig, who, capability=POWER):
    """What becomes of a caller's jobs for the plug and for the garage."""
    return [
        await rig.code(f"{who}-{capability}-{name}", name, caller=who, capability=capability)
        for name in (PLUG, GARAGE)
    ]


@pytest.mark.parametrize("where", ["file", "store"])
async def test_a_new_grant_holds_what_its_name_means_now(rig, where):
    rig.configure(grant(PLUG))
    async with rig.open() as host:
        await rig.send(0, PLUG)
        swap(rig)
        if where == "file":
            await reload(rig, grant(PLUG) + grant(PLUG, who="test:new"))
        else:
            only = Grant(who="test:new", capability=POWER, targets=(PLUG,))
            await host.write(
                lambda tx: host.grants.put(tx, GrantSet(id="test:1", grants=(only,)), by="test")
            )
        assert await codes(rig, "test:new") == [None, "CAPABILITY_DENIED"]
        assert await codes(rig, "test:caller") == ["TARGET_REPLACED", None]
        assert await codes(rig, "test:stranger") == ["CAPABILITY_DENIED"] * 2
        (finding,) = await host.findings()
        assert "test:caller can still operate it as switch.garage" in finding.detail


async def test_one_caller_can_hold_both_devices_that_have_had_a_name(rig):
    rig.configure(grant(PLUG))
    async with rig.open() as host:
        await rig.send(0, PLUG)
        swap(rig)
        await rig.put()
        assert await codes(rig, "test:caller") == [None, None]
        held = [each.devices for each in await host.read(host.grants.all)]
    assert held == [{PLUG: "home/#switch.plug-id"}, {PLUG: "home/#new"}]


async def test_a_named_grant_that_passes_to_another_caller_holds_what_its_name_means_now(rig):
    rig.configure(grant(PLUG, more='name = "plug"'))
    async with rig.open():
        await rig.send(0, PLUG)
        swap(rig)
        await reload(rig, grant(PLUG, who="test:new", more='name = "plug"'))
        assert await codes(rig, "test:new") == [None, "CAPABILITY_DENIED"]


@pytest.mark.parametrize(
    "edited",
    [
        grant(PLUG, more='note = "Kitchen"'),
        grant(PLUG, more="max_uses = 9"),
        grant(PLUG, more="arguments = { value = true }"),
        grant(PLUG, more='name = "plug"'),
        grant(LAMP, PLUG),
    ],
)
async def test_an_edit_does_not_move_a_grant_to_another_device(rig, edited):
    rig.configure(grant(PLUG))
    async with rig.open():
        await rig.send(0, PLUG)
        swap(rig)
        await reload(rig, edited)
        assert await codes(rig, "test:caller") == ["TARGET_REPLACED", None]


@pytest.mark.parametrize(
    "versions",
    [
        [ONCE_ON + OFF, OFF + ONCE_ON],
        [OFF + ONCE_ON, ONCE_ON],
        [ONCE_ON, OFF + ONCE_ON],
        [OFF + ONCE_ON, "", ONCE_ON],
        [ONCE_ON + OFF, OFF, OFF + ONCE_ON],
        [ONCE_ON, OFF, OFF + ONCE_ON],
        [ONCE_ON + ONCE_ON, ONCE_ON],
        [ONCE_ON + OFF, OFF + 'note = "a"\n' + ONCE_ON + 'note = "b"\n'],
        [ONCE_ON + OFF, OFF + grant(LAMP, more="max_uses = 1")],
        [ONCE_ON, ONCE_ON + 'name = "once"\n'],
        [ONCE_ON + 'name = "once"\n', ONCE_ON],
        [ONCE_ON, ONCE_ON.replace(f'"{LAMP}"', f'"{PLUG}", "{LAMP}"')],
    ],
    ids=[
        "swapped",
        "the other deleted",
        "another added",
        "both deleted, and it put back",
        "deleted and put back",
        "replaced and put back",
        "its unspent twin deleted",
        "swapped and both annotated",
        "swapped and its values edited",
        "named",
        "no longer named",
        "a target added",
    ],
)
async def test_a_spent_grant_stays_spent(rig, versions):
    rig.configure(versions[0])
    async with rig.open():
        assert await rig.code(1) is None
        for text in versions[1:]:
            await reload(rig, text)
        assert await rig.code(2) == "GRANT_USED_UP"
    async with rig.open():
        assert await rig.code(3) == "GRANT_USED_UP"


async def test_a_grant_is_not_charged_for_its_neighbour(rig):
    once_off = OFF + "max_uses = 1\n"
    rig.configure(ONCE_ON)
    async with rig.open():
        await rig.send(1)
        await reload(rig, once_off + ONCE_ON)
        assert [await rig.code(job, value=False) for job in (2, 3)] == [None, "GRANT_USED_UP"]


async def test_a_higher_limit_gives_only_the_difference_and_another_name_starts_afresh(rig):
    rig.configure(OFF + ONCE_ON)
    async with rig.open():
        first = await rig.send(1)
        await reload(rig, ONCE_ON.replace("max_uses = 1", "max_uses = 2") + OFF)
        assert (await rig.send(2)).grant == first.grant
        assert await rig.code(3) == "GRANT_USED_UP"
        for week in (4, 5):
            await reload(rig, ONCE_ON + f'name = "week-{week}"\n')
            assert await rig.code(week) is None


async def test_a_rate_limit_moves_with_its_grant(rig):
    slow = grant(LAMP, more="arguments = { value = true }\nrate = { uses = 1, per_s = 60 }")
    rig.configure(slow + OFF)
    async with rig.open():
        await rig.send(1)
        for job, text in enumerate((OFF + slow, slow + 'name = "slow"\n'), 2):
            await reload(rig, text)
            assert await rig.code(job) == "RATE_LIMITED"


@pytest.mark.parametrize("more", ["", 'name = "blink"', "arguments = { value = true }"])
async def test_the_grants_of_a_plugin_that_fails_to_load_lie_dormant(rig, more):
    rig.plugins["flaky"] = flaky = Flaky()
    rig.configure("[plugins.flaky]\n" + grant(PLUG, capability=BLINK, more=more))
    async with rig.open():
        await rig.send(0, PLUG, capability=BLINK)
        swap(rig)
    flaky.broken = True
    async with rig.open() as host:
        (stored,) = await host.read(host.grants.all)
        assert (stored.dormant, stored.used) == (True, 1)
        assert await host.read(lambda tx: host.grants.targets(tx, "test:")) == set()
        found = await host.ask("findings", list[Finding], probe=False)
        assert any(each.subject == BLINK and "dormant" in each.detail for each in found)
    flaky.broken = False
    async with rig.open():
        assert await codes(rig, "test:caller", BLINK) == ["TARGET_REPLACED", None]


async def test_a_grant_that_is_deleted_while_its_plugin_is_at_fault_ends(rig):
    rig.plugins["flaky"] = flaky = Flaky()
    rig.configure("[plugins.flaky]\n" + grant(PLUG, capability=BLINK))
    async with rig.open():
        pass
    flaky.broken = True
    async with rig.open() as host:
        await reload(rig, "[plugins.flaky]\n")
        assert await host.read(host.grants.all) == []
