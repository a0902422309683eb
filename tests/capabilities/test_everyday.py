"""The everyday capabilities above the virtual home: limits, steadiness, scripts and codes."""

import re
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from onceward import Limit, Traits
from onceward_capabilities import climate_temperature as heat
from onceward_conformance import VirtualHome
from tests.core.rig import grant
from tests.scripts.owner import configure, opened, sequence
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

ACCEPTED = "provider-accepted"


@pytest.fixture
async def home():
    async with VirtualHome() as home:
        home.add_everyday_devices()
        yield home


def gateway(folder, home, text=""):
    return opened(configure(folder, home.adapter_table(folder), text), home)


def step(action, entity, data="{}"):
    return f"{{action: {action}, target: {{entity_id: {entity}}}, data: {data}}}"


def in_fahrenheit(low, high):
    scale = Limit(name="temperature", min=low, max=high, unit="°F")
    return Traits(kind="climate", features=1, limits=(scale,))


def sent(celsius, traits):
    return heat.in_its_unit(heat.Temperature(celsius), traits)["temperature"]


@given(st.integers(-400, 1200))
def test_tenths_of_a_degree_are_converted_exactly_so_they_stay_within_a_grant(tenths):
    assert sent(tenths / 10, in_fahrenheit(-40, 248)) == (tenths * 18 + 3200) / 100


@given(st.integers(-400, 2400), st.integers(1, 80), st.floats(0, 1))
def test_a_fahrenheit_devices_whole_scale_is_reached_and_never_passed(tenths, width, share):
    low, high = tenths / 10, (tenths + width) / 10
    traits = in_fahrenheit(low, high)
    taken = heat.device_limits(traits)["celsius"]
    assert low <= sent(taken.min + (taken.max - taken.min) * share, traits) <= high
    for written in (low, (tenths + width // 2) / 10, high):
        celsius = heat.from_household(written, traits)
        assert taken.min <= celsius <= taken.max
        assert sent(celsius, traits) == written


def test_every_built_in_capability_has_a_sentence_and_a_row_of_threats_in_the_manual():
    text = (Path(__file__).parents[2] / "docs/capabilities.md").read_text()
    rows = re.findall(r"^\| `(\S+)` \| \S.* \| \S.* \| \S.* \|$", text, re.MULTILINE)
    modules = (point.load() for point in entry_points(group="onceward"))
    found = [each for one in modules for each in getattr(one, "register_capabilities", list)()]
    assert sorted(rows) == sorted(each.id for each in found)
    assert [each.id for each in found if not each.sentence] == []


async def test_locks_and_doors_need_the_entry_table(tmp_path, home):
    async with gateway(tmp_path, home) as owner:
        assert not {"lock.state.set.v1", "entry.state.set.v1"} & {*owner.host.capabilities}
        for action, entity in (
            ("lock.unlock", "lock.node_2"),
            ("cover.open_cover", "cover.garage"),
        ):
            owner.save(sequence(step(action, entity)))
            assert await owner.state() == "ineligible"


@pytest.mark.parametrize(
    ("speeds", "low", "high", "top"),
    [(3, 0, 50, 33), (3, 34, 66, 66), (6, 0, 49, 33), (100, 0, 50, 50), (3, 40, 60, None)],
)
async def test_a_fan_never_takes_a_speed_past_its_grant(tmp_path, home, speeds, low, high, top):
    home.set_state("fan.fan", "off", percentage_step=100 / speeds)
    job = {"capability": "fan.speed.set.v1", "target": "home/fan.fan"}
    limited = f"arguments = {{ percent = {{ min = {low}, max = {high} }} }}"
    text = grant(job["target"], who="api:admin", capability=job["capability"], more=limited)
    async with gateway(tmp_path, home, text) as owner:
        for percent in (top or high, (top or low) + 1):
            sent = job | {"job_id": f"job-{percent}", "arguments": {"percent": percent}}
            receipt = (await owner.admin.post("/v1/jobs", json=sent)).json()
        assert receipt["failure_code"] == "ARGUMENT_DENIED"
        listed = (await owner.admin.get("/v1/me/targets")).json()["targets"]
        unusable = [each for each in await owner.host.findings() if "no such step" in each.detail]
    offered = [each["capabilities"][0]["arguments"]["properties"]["percent"] for each in listed]
    taken = [call.data["percentage"] for call in home.calls]
    assert taken == [each["maximum"] for each in offered] == ([top] if top else [])
    assert bool(unusable) == (top is None)


async def test_what_a_device_can_do_stays_while_it_is_off_or_unavailable(tmp_path, home):
    names = ("media_player.tv", "climate.hall", "light.dimmer", "cover.blind")
    async with gateway(tmp_path, home) as owner:
        provider, changes = owner.host.providers["home"], []
        provider.watch(topology=lambda: changes.append(1))
        home.set_state("media_player.tv", "off", supported_features=0)
        for name in names:
            home._write(name, "unavailable", {})
        home.add("switch.marker", registered=False)
        await until(lambda: provider.find("switch.marker"))
        assert len(changes) == 1
        assert provider.find("climate.hall").traits.limit("temperature").max == 28
        assert provider.find("media_player.tv").traits.features == 20485
        assert provider.find("light.dimmer").traits.modes == ("brightness",)
        assert provider.find("cover.blind").traits.device_class == "blind"
        home.set_state("media_player.tv", "playing", supported_features=1)
        await until(lambda: provider.find("media_player.tv").traits.features == 1)


async def test_a_step_is_told_by_its_data_and_its_target(tmp_path, home):
    async with gateway(tmp_path, home, "[plugins.entry]") as owner:
        script = await owner.approve(
            sequence(
                step("light.turn_on", "light.dimmer"),
                step("light.turn_on", "light.dimmer", "{brightness_pct: 40}"),
                step("cover.open_cover", "cover.blind"),
                step("cover.open_cover", "cover.garage"),
                step("media_player.volume_set", "media_player.tv", "{volume_level: '{{ 0.25 }}'}"),
            ),
            {"4.volume_level": [0.25, 0.5]},
        )
        assert [each["capability"].split(".")[1] for each in script["steps"]] == [
            *("power", "brightness", "position", "state", "volume")
        ]
        assert await owner.result() == ACCEPTED
        assert [call.data for call in home.calls] == [
            *({}, {"brightness_pct": 40}, {"position": 100}, {}, {"volume_level": 0.25})
        ]
        home.set_state("cover.blind", "open", device_class="window")
        blind = owner.host.providers["home"].find
        await until(lambda: blind("cover.blind").traits.device_class == "window")
        assert await owner.result() == "SCRIPT_PAUSED"


async def test_an_outage_pauses_no_script_whose_meaning_needs_its_target(tmp_path, home):
    script = sequence(step("climate.set_temperature", "climate.hall", "{temperature: 19.5}"))
    async with gateway(tmp_path, home) as owner:
        await owner.approve(script)
    state = home._erase("climate.hall")
    async with gateway(tmp_path, home) as owner:
        assert await owner.result() == "TARGET_UNAVAILABLE"
        home.set_state("climate.hall", "heat", **state["attributes"])
        await until(lambda: owner.host.find_target("home/climate.hall").target.traits.limits)
        assert await owner.result() == ACCEPTED


@pytest.mark.parametrize(
    ("action", "entity", "data", "words"),
    [
        ("light.turn_on", "light.dimmer", "{brightness: 300}", "from 0 to 255"),
        ("light.turn_on", "light.lamp", "{brightness_pct: 40}", "cannot be dimmed"),
        ("climate.set_temperature", "climate.hall", "{temperature: 29}", "between 7 and 28 °C"),
        ("climate.set_temperature", "climate.hall", "{temperature: warm}", "must be a number"),
        ("media_player.volume_set", "media_player.tv", "{volume_level: 25}", "from 0 to 1"),
    ],
)
async def test_a_step_that_could_never_run_says_why(tmp_path, home, action, entity, data, words):
    async with gateway(tmp_path, home) as owner:
        owner.save(sequence(step(action, entity, data)))
        assert words in (await owner.show())["problem"]["detail"]


HIDDEN = {
    "text.note": ("493817", {}),
    "sensor.slot_3": ("493817", {}),
    "sensor.last_entry": ("Opened with 493817.", {}),
    "sensor.guest_pin": ("493817", {"state_class": "measurement"}),
    "sensor.a": ("493817x", {"friendly_name": "Zugangscode", "unit_of_measurement": "PIN"}),
    "number.door_code": ("493817", {"unit_of_measurement": "#"}),
    "sensor.wifi_password": ("hunter", {}),
    "number.guest": ("493817.0", {"min": 0, "max": 493817}),
    "input_number.cleaner": ("493817.0", {}),
    "select.guest": ("none", {"options": ["none", "493817"]}),
    "input_select.door_code": ("hunter", {"options": ["hunter"]}),
    "event.pad": ("2026-01-01T10:00:00+00:00", {"event_type": "493817"}),
}
SHOWN = {
    "sensor.power": ("2300", {"unit_of_measurement": "W"}),
    "sensor.keypad_battery": ("80", {"unit_of_measurement": "%"}),
    "sensor.steps": ("10432", {"state_class": "total"}),
    "sensor.sunrise": ("2026-01-01T07:12:00.123456+00:00", {}),
    "sensor.ratio": ("0.123456", {}),
    "binary_sensor.wrong_code": ("on", {}),
    "select.mode": ("day", {"options": ["day", "night"]}),
}


async def test_a_state_that_may_be_a_code_never_shows(tmp_path, home):
    for name, (state, attributes) in (HIDDEN | SHOWN).items():
        home.add(name, state, attributes, platform="mqtt")
    text = grant(
        *(f"home/{name}" for name in HIDDEN | SHOWN), who="api:admin", capability="target.watch.v1"
    )
    text += grant(
        "home/select.guest", "home/select.mode", who="api:admin", capability="select.option.set.v1"
    )
    async with gateway(tmp_path, home, text) as owner:
        answer = await owner.admin.get("/v1/me/targets")
        provider = owner.host.providers["home"]
        observed = repr([provider.observation(provider.find(name)) for name in HIDDEN])
    states = {
        each["target"].removeprefix("home/"): each["state"] for each in answer.json()["targets"]
    }
    assert states == dict.fromkeys(HIDDEN) | {name: each[0] for name, each in SHOWN.items()}
    assert "night" in answer.text
    assert not [code for code in ("493817", "hunter") if code in answer.text + observed]


@pytest.mark.parametrize(
    ("who", "answers"),
    [("api:other", ["CAPABILITY_DENIED"] * 2), ("api:admin", ["INVALID_ARGUMENTS", None])],
)
async def test_only_its_holder_can_try_the_options_of_a_select_of_codes(
    tmp_path, home, who, answers
):
    home.add("select.guest", "none", {"options": ["none", "493817"]})
    job = {"capability": "select.option.set.v1", "target": "home/select.guest"}
    text = grant(job["target"], who=who, capability=job["capability"])
    async with gateway(tmp_path, home, text) as owner:
        for guess, answer in zip(("111111", "493817"), answers, strict=True):
            body = {**job, "job_id": guess, "arguments": {"option": guess}}
            assert (await owner.admin.post("/v1/jobs", json=body)).json()["failure_code"] == answer
