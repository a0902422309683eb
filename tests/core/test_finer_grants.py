"""Ranges and weekly hours, and the one answer to what a caller may see and send."""

import json

import jsonschema
import msgspec
import pytest

from onceward import Capability, ConfigError, Observation
from tests.core import heating
from tests.core.heating import DESCRIBED, HALL, HEAT, PROGRAM, SEEN, UNDESCRIBED
from tests.core.rig import HOUR_MS, LAMP, PLUG, START_MS, grant
from tests.support.memory import target
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

# The rig starts on a Friday at 08:00 UTC.
THIS_MORNING = 'hours = ["FRI 08:00-10:00"]'


@pytest.fixture
def rig(rig):
    rig.plugins["heating"] = heating
    rig.home.targets.append(heating.thermostat())
    return rig


def heat(*limits):
    more = (f"arguments = {{ celsius = {each} }}" * bool(each) for each in limits)
    return "[plugins.heating]\n" + "".join(grant(HALL, capability=HEAT, more=m) for m in more)


async def set_to(rig, celsius):
    return await rig.send(celsius, HALL, capability=HEAT, arguments={"celsius": celsius})


async def seen_by(rig, who="test:caller"):
    return {each.target: each for each in await rig.host.allowance(who)}


async def test_a_range_holds_at_both_ends_and_its_refusal_says_what_is_allowed(rig):
    rig.configure(heat("{ min = 17, max = 22 }"))
    async with rig.open():
        receipts = [await set_to(rig, each) for each in (16.9, 17, 22.0, 22.1, 29)]
    denied = "ARGUMENT_DENIED"
    assert [each.failure_code for each in receipts] == [denied, None, None, denied, denied]
    assert receipts[0].detail == "This caller may only set climate.hall to between 17 and 22 °C."
    assert len(rig.home.calls) == 2


async def test_an_off_only_grant_says_so(rig):
    rig.configure(grant(PLUG, more="arguments = { value = false }"))
    async with rig.open():
        assert (await rig.send(1, PLUG)).detail == "This caller may only switch switch.plug off."


async def test_what_the_device_would_clamp_is_refused_and_told_only_to_a_granted_caller(rig):
    rig.configure(heat(""))
    async with rig.open():
        refused = await set_to(rig, 29)
        more = {"capability": HEAT, "arguments": {"celsius": 29}, "caller": "test:stranger"}
        assert await rig.code(1, HALL, **more) == "CAPABILITY_DENIED"
    assert (refused.failure_code, rig.home.calls) == ("INVALID_ARGUMENTS", [])
    assert "between 7 and 28 °C" in refused.detail


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (heat("{ min = 22, max = 17 }"), "min is above its max"),
        (heat("{ min = 17, maximum = 22 }"), "a min, a max or both"),
        (heat("{}"), "a min, a max or both"),
        (heat('{ min = "17" }'), "Expected `float`"),
        (heat("{ max = 99 }"), "<= 35"),
        (heat("{ max = nan }"), "celsius"),
        (grant(LAMP, more="arguments = { value = { min = 0 } }"), "takes no range"),
        (grant(LAMP, more="hours = []"), "hours"),
        (grant(LAMP, more='hours = ["tue 10:00"]'), "one start and one end"),
    ],
)
async def test_a_mistake_in_a_range_or_in_hours_is_named(rig, text, cause):
    rig.configure(text)
    with pytest.raises(ConfigError, match=r"grants\[0\]") as raised:
        async with rig.open():
            pass
    assert cause in str(raised.value)


async def test_hours_bound_both_jobs_and_sight_and_need_a_trusted_clock(rig):
    rig.configure(grant(LAMP, more=THIS_MORNING))
    async with rig.open():
        found = []
        for hours in (0, 2, 7 * 24 + 1, 7 * 24):
            rig.now_ms = START_MS + hours * HOUR_MS
            found.append((await rig.code(hours), list(await seen_by(rig))))
    assert found == [
        (None, [LAMP]),
        ("GRANT_OUTSIDE_HOURS", []),
        (None, [LAMP]),
        ("CLOCK_IN_DOUBT", []),
    ]


async def test_hours_are_checked_again_just_before_sending(rig):
    def passes_the_end_during_the_commit():
        rig.now_ms += next(steps)

    steps = iter((0, 2 * HOUR_MS))
    rig.configure(grant(LAMP, more=THIS_MORNING))
    async with rig.open():
        code = await rig.code(1, precondition=passes_the_end_during_the_commit)
    assert (code, rig.home.calls) == ("GRANT_OUTSIDE_HOURS", [])


async def test_hours_follow_a_reloaded_time_zone(rig):
    rig.configure(grant(LAMP, more=THIS_MORNING))
    async with rig.open() as host:
        rig.config.write_text(rig.config.read_text().replace("UTC", "Asia/Tokyo"))
        await host.ask("reload", type(None))
        assert await rig.code(1) == "GRANT_OUTSIDE_HOURS"


async def test_the_time_is_stored_when_hours_end_on_an_idle_gateway(rig):
    rig.configure(grant(LAMP, more=THIS_MORNING))
    async with rig.open() as host:
        await rig.send(1)
        rig.now_ms += 2 * HOUR_MS
        stored = lambda tx: tx.recall("onceward.latest_time_ms", int) == rig.now_ms  # noqa: E731
        assert await until(lambda: host.read(stored))


async def test_a_caller_sees_its_own_targets_narrowed_by_the_grant_and_the_device(rig):
    rig.configure(heat("{ min = 17 }") + grant(LAMP, who="test:other"))
    async with rig.open():
        rig.home.host.observe("climate.hall", SEEN)
        (hall,) = (await seen_by(rig)).values()
        rig.home.host.set_status(False, "cut off")
        assert (await seen_by(rig))[HALL].state is None
    (allowed,) = hall.capabilities
    assert (hall.target, hall.state, allowed.id) == (HALL, "heat", HEAT)
    assert allowed.arguments["properties"] == {
        "celsius": {"type": "number", "minimum": 17, "maximum": 28}
    }
    (stepper,) = allowed.inputs
    assert (stepper.kind, stepper.min, stepper.max, stepper.step) == ("stepper", 17, 28, 0.5)
    assert (stepper.unit, stepper.value) == ("°C", 19.5)


@pytest.mark.parametrize(
    "limits",
    [
        ("{ max = 10 }", "{ min = 20 }"),
        ("[8, 30]", "{ min = 20, max = 22 }"),
        ("8", "21"),
        ("{ min = 20 }", ""),
    ],
)
async def test_the_schema_takes_exactly_what_a_job_would(rig, limits):
    rig.configure(heat(*limits))
    async with rig.open():
        (allowed,) = (await seen_by(rig))[HALL].capabilities
        schema = jsonschema.Draft202012Validator(allowed.arguments)
        for celsius in (5, 8, 10, 15, 20, 21, 28, 30):
            accepted = (await set_to(rig, celsius)).failure_code is None
            assert schema.is_valid({"celsius": celsius}) == accepted, celsius


async def test_no_secret_value_shows_and_plain_arguments_get_sound_controls(rig):
    listed = 'arguments = { pin = "4711", hours = { min = 2, max = 4 } }'
    rig.configure("[plugins.heating]\n" + grant(HALL, capability=PROGRAM, more=listed))
    async with rig.open():
        (allowed,) = (await seen_by(rig))[HALL].capabilities
        wrong = {"mode": "eco", "pin": "1234", "hours": 3}
        refused = await rig.send(1, HALL, capability=PROGRAM, arguments=wrong)
    shown = json.dumps(msgspec.to_builtins([allowed, refused]))
    assert not any(each in shown for each in ("4711", "1234", "keyed", "$ref"))
    assert [(each.kind, each.secret) for each in allowed.inputs] == [
        ("choice", False),
        ("text", True),
        ("slider", False),
    ]
    assert "hours" in allowed.arguments["required"]
    assert allowed.arguments["properties"]["pin"]["pattern"] == "^[0-9]{4}$"


async def test_sight_ends_with_the_grant_and_follows_its_device(rig):
    rig.configure(grant(LAMP, more="max_uses = 1") + grant(PLUG))
    async with rig.open():
        await rig.send(1)
        assert list(await seen_by(rig)) == [PLUG]
        renamed = target("switch.garage", id="switch.plug-id")
        rig.home.host.set_topology([renamed, target("switch.plug", id="new")])
        assert list(await seen_by(rig)) == ["home/switch.garage"]


async def test_watching_shows_a_sensor_and_takes_no_job(rig):
    door, watch = "home/binary_sensor.door", "target.watch.v1"
    rig.home.targets.append(target("binary_sensor.door"))
    rig.configure(grant(door, capability=watch))
    async with rig.open() as host:
        seen = Observation(available=True, observed_at_ms=1, state="off")
        rig.home.host.observe("binary_sensor.door", seen)
        assert (await seen_by(rig))[door].state == "off"
        assert await rig.code(1, door, capability=watch, arguments={}) == "CAPABILITY_UNSUPPORTED"
        assert [each for each in await host.findings() if each.subject == door] == []


def test_a_sentence_names_every_argument_but_no_secret_value():
    assert DESCRIBED.describe("Hall", {"celsius": 19.0}) == "set Hall to 19 °C"
    assert DESCRIBED.describe("{celsius}", {"celsius": 19.5}) == "set {celsius} to 19.5 °C"
    assert (
        UNDESCRIBED.describe("Hall", {"mode": "eco", "pin": "4711", "hours": 2})
        == "start a program (Hall, mode “eco”, secret pin, hours 2)"
    )


def test_a_sentence_cannot_name_an_argument_that_is_not_there():
    fields = {"id": HEAT, "summary": "", "arguments": heating.Heat, "kinds": (), "threats": ""}
    with pytest.raises(ValueError, match="has no argument degrees"):
        Capability(**fields, sentence="set {target} to {degrees}")
