"""What each built-in capability says: with no limit, with a grant's limits, and of one job."""

from importlib.metadata import entry_points

import pytest

from onceward import Capability, Control, Range
from onceward_plugins.scripts.runs import RUN_SCRIPT
from tests.core.heating import Heat

MODULES = [point.load() for point in entry_points(group="onceward")]
BUILT_IN = {
    each.id: each for one in MODULES for each in getattr(one, "register_capabilities", list)()
} | {RUN_SCRIPT.id: RUN_SCRIPT}

SOME = Range(min=10, max=40)
SET_CODE = (
    "set a code in any slot of It",
    {"code_slot": (8, 9), "usercode": ("4711",)},
    "set a code in slot 8 or 9 of It (secret code)",
    {"code_slot": 8, "usercode": "4711"},
    "set a code in slot 8 of It (secret code)",
)
CLEAR_CODE = (
    "clear a code from any slot of It",
    {"code_slot": (8, 9, 10)},
    "clear a code from slot 8, 9 or 10 of It",
    {"code_slot": 8},
    "clear a code from slot 8 of It",
)


def fixed(sentence):
    return sentence, {}, sentence, {}, sentence


def either(argument, both, if_false, if_true):
    return both, {argument: (False,)}, if_false, {argument: True}, if_true


SENTENCES = {
    "button.press.v1": fixed("press It"),
    "media.stop.v1": fixed("stop It"),
    "target.watch.v1": fixed("see It"),
    RUN_SCRIPT.id: fixed("run It"),
    "device.power.set.v1": either("value", "switch It on or off", "switch It off", "switch It on"),
    "entry.state.set.v1": either("open", "open or close It", "close It", "open It"),
    "lock.state.set.v1": either("locked", "lock or unlock It", "unlock It", "lock It"),
    "media.playback.set.v1": either("playing", "play or pause It", "pause It", "play It"),
    "climate.temperature.set.v1": (
        "set It to any temperature setting",
        {"celsius": Range(min=17, max=22)},
        "set It to between 17 and 22 °C",
        {"celsius": 19.5},
        "set It to 19.5 °C",
    ),
    "cover.position.set.v1": (
        "set It to any position",
        {"position": SOME},
        "set It to between 10 and 40% open",
        {"position": 0},
        "set It to 0% open",
    ),
    "fan.speed.set.v1": (
        "set It to any speed",
        {"percent": Range(min=10)},
        "set It to at least 10%",
        {"percent": 40},
        "set It to 40%",
    ),
    "light.brightness.set.v1": (
        "set It to any brightness",
        {"percent": SOME},
        "set It to between 10 and 40%",
        {"percent": 40},
        "set It to 40%",
    ),
    "media.volume.set.v1": (
        "set the volume of It to any level",
        {"percent": Range(max=40)},
        "set the volume of It to at most 40%",
        {"percent": 40},
        "set the volume of It to 40%",
    ),
    "select.option.set.v1": (
        "set It to any option",
        {"option": ("Eco", "Away")},
        "set It to “Eco” or “Away”",
        {"option": "Eco"},
        "set It to “Eco”",
    ),
    "voice.announce.v1": (
        "say any message on It",
        {"message": ("Dinner", "Bed")},
        "say “Dinner” or “Bed” on It",
        {"message": "Dinner"},
        "say “Dinner” on It",
    ),
    "event.fire.v1": (
        "fire any event for any device (It)",
        {"event": ("onceward_a", "onceward_b"), "device": ("hall",)},
        "fire the event “onceward_a” or “onceward_b” for the device “hall” (It)",
        {"event": "onceward_a", "device": "hall", "data": {"n": 1}},
        'fire the event “onceward_a” for the device “hall” (It, data {"n": 1})',
    ),
    "mqtt.publish.v1": (
        "publish a message to any topic (It)",
        {"topic": ("a", "b"), "payload": ("1",), "qos": (0, 1), "retain": (False,)},
        "publish a message to the topic “a” or “b” (It, secret payload, QoS 0 or 1, retain off)",
        {"topic": "a", "payload": "1", "qos": 0, "retain": True},
        "publish a message to the topic “a” (It, secret payload, QoS 0, retain on)",
    ),
    "matter.set_lock_code.v1": SET_CODE,
    "matter.clear_lock_code.v1": CLEAR_CODE,
    "zwave_js.set_lock_usercode.v1": SET_CODE,
    "zwave_js.clear_lock_usercode.v1": CLEAR_CODE,
    "zwave_js.set_user_pin.v1": SET_CODE,
    "zwave_js.delete_user.v1": CLEAR_CODE,
}


@pytest.mark.parametrize("name", sorted(BUILT_IN.keys() | SENTENCES.keys()))
def test_each_reads_as_an_owner_would_say_it(name):
    unlimited, limits, limited, arguments, one_job = SENTENCES[name]
    assert BUILT_IN[name].describe_limits("It", {}) == unlimited
    assert BUILT_IN[name].describe_limits("It", limits) == limited
    assert BUILT_IN[name].describe("It", arguments) == one_job


@pytest.mark.parametrize(
    ("sentence", "values", "said"),
    [
        ("put {target} in zone {celsius}", SOME, "put It in any zone between 10 and 40"),
        ("put {target} in zone {celsius}", Range(), "put It in any zone"),
        ("set the zone of {target} to {celsius}", Range(), "set the zone of It to any value"),
        ("zone {celsius} on {target}", Range(), "zone any zone on It"),
    ],
)
def test_a_strangers_noun_is_said_once_and_no_verb_or_limit_is_lost(sentence, values, said):
    controls = (Control(argument="celsius", label="zone"),)
    fields = {"id": "test.zone.v1", "summary": "", "arguments": Heat, "kinds": (), "threats": ""}
    capability = Capability(**fields, sentence=sentence, controls=controls)
    assert capability.describe_limits("It", {"celsius": values}) == said
