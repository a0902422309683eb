"""The everyday capabilities against compiled ESPHome firmware."""

import os
from contextlib import suppress
from functools import partial

import pytest

from tests.adapters.porch import porch, table
from tests.adapters.rig import ACCEPTED, ending, grant
from tests.support.firmware import Firmware
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

# Capability, target, arguments, and what the firmware prints.
TAKEN = [
    ("light.brightness.set.v1", "light.dimmer", {"percent": 40}, "dimmer 40"),
    ("fan.speed.set.v1", "fan.fan", {"percent": 66}, "fan 2"),
    ("climate.temperature.set.v1", "climate.hall", {"celsius": 21.5}, "hall 215 tenths"),
    ("cover.position.set.v1", "cover.blind", {"position": 30}, "blind 30"),
    ("media.volume.set.v1", "media_player.radio", {"percent": 25}, "volume 25"),
    ("media.playback.set.v1", "media_player.radio", {"playing": True}, "command 0"),
    ("media.playback.set.v1", "media_player.radio", {"playing": False}, "command 1"),
    ("button.press.v1", "button.chime", {}, "chime"),
    ("lock.state.set.v1", "lock.door", {"locked": False}, "unlock"),
    ("entry.state.set.v1", "cover.garage", {"open": False}, "garage close"),
    ("entry.state.set.v1", "cover.garage", {"open": True}, "garage open"),
]
REFUSED = [
    ("light.brightness.set.v1", "light.lamp", {"percent": 40}, "CAPABILITY_UNSUPPORTED"),
    ("fan.speed.set.v1", "fan.extractor", {"percent": 40}, "CAPABILITY_UNSUPPORTED"),
    ("climate.temperature.set.v1", "climate.hall", {"celsius": 29}, "INVALID_ARGUMENTS"),
    ("cover.position.set.v1", "cover.garage", {"position": 100}, "CAPABILITY_DENIED"),
    ("cover.position.set.v1", "cover.unclassed", {"position": 100}, "CAPABILITY_DENIED"),
    ("button.press.v1", "button.restart", {}, "TARGET_EXCLUDED"),
    ("button.press.v1", "button.shutdown", {}, "TARGET_EXCLUDED"),
]


@pytest.fixture
async def lounge(tmp_path):
    grants = {grant(f"porch/{name}", capability=each) for each, name, *_ in TAKEN + REFUSED}
    with Firmware(os.environ["THIRD_FIRMWARE"], tmp_path, port=6055) as firmware:
        text = table(firmware.port) + "[plugins.entry]\n" + "".join(grants)
        async with porch(tmp_path, text) as rig:
            rig.effects = firmware.effects
            yield rig


async def test_each_capability_acts_once_and_its_control_shows_the_new_value(lounge):
    async def outcome(capability, name):
        held = {each.target: each for each in await lounge.host.allowance("test:owner")}
        (allowed,) = (each for each in held[name].capabilities if each.id == capability)
        shown = {each.argument: each.value for each in allowed.inputs}
        return shown, lounge.effects()[-1:]

    async def reaches(wanted, *job):
        return await outcome(*job) == wanted

    for capability, name, arguments, code in REFUSED:
        receipt = await lounge.submit(capability, f"porch/{name}", arguments)
        assert ending(receipt) == ("edge-rejected", code), name
    for capability, name, arguments, effect in TAKEN:
        assert ending(await lounge.submit(capability, f"porch/{name}", arguments)) == ACCEPTED
        wanted, job = (arguments, [effect]), (capability, f"porch/{name}")
        with suppress(TimeoutError):
            await until(partial(reaches, wanted, *job), 10)
        assert await outcome(*job) == wanted
    assert lounge.effects() == [effect for *_, effect in TAKEN]
    assert "may open a door" in lounge.host.find_target("porch/button.chime").target.caution


async def test_no_state_that_may_be_a_code_is_observed(lounge):
    await lounge.shows("porch/sensor.power", "2300")
    for name in ("sensor.last_entered", "sensor.door_pin"):
        await lounge.shows(f"porch/{name}", None)
        assert lounge.seen(f"porch/{name}").values == {}
    assert "493817" not in repr(lounge.host.providers["porch"].targets)
