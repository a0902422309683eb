import json

import anyio.to_thread
import msgspec
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from onceward import ConfigError, Request
from onceward.cli.main import main
from onceward_plugins.events.fields import Field
from tests.events.rig import RESTART, TAB5, device_table, refusals

ROUTE = "[plugins.events.devices.porch.routes.bell]\n"
POWER = 'capability = "device.power.set.v1"\n'
LAMP = POWER + 'target = "home/light.lamp"\n'
LAMP_ON = LAMP + "arguments.value = true\n"
CODE = 'capability = "zwave_js.set_lock_usercode.v1"\ntarget = "home/lock.door"\n'


@pytest.mark.anyio
async def test_an_owner_s_route_copies_a_typed_field_to_any_adapter(rig):
    field = 'fields.state = { type = "boolean", argument = "value" }'
    rig.configure(ROUTE + POWER + 'target = "shed/switch.relay"\n' + field)
    async with rig.open():
        await rig.ask("bell", state="ON")
        await rig.ask("bell", state="false")
    assert rig.other.effects == ["relay on", "relay off"]


@pytest.mark.anyio
async def test_a_fixed_argument_cannot_be_overridden_and_an_optional_field_may_be_absent(rig):
    ping = ROUTE.replace("bell", "ping") + 'fire = "onceward_ping"\nfields.note.required = false\n'
    rig.configure(TAB5 + ping + ROUTE + LAMP_ON)
    async with rig.open() as host:
        rig.tablet.send_event("esphome.bell", {"value": "false"})
        assert await refusals(host, 1) == [("device:porch", "EVENT_INVALID")]
        await rig.ask("bell")
        await rig.ask("ping")
    assert rig.calls == [
        ("light.turn_on", "light.lamp", {}),
        ("event.fire", None, {"event": "onceward_ping", "data": {"device": "porch"}}),
    ]


@pytest.mark.anyio
async def test_routes_reload_without_a_restart_and_a_bad_file_changes_nothing(rig):
    async with rig.open() as host:
        rig.configure(TAB5 + f'without = ["{RESTART}"]\n' + ROUTE + LAMP_ON)
        await host.ask("reload", type(None))
        rig.configure(ROUTE + LAMP_ON.replace("power", "powder"))
        with pytest.raises(ConfigError, match=r"routes\.bell: no enabled plugin provides"):
            await host.ask("reload", type(None))
        rig.tablet.send_event(f"esphome.{RESTART}")
        await rig.ask("bell")
        assert await refusals(host, 1) == [("device:porch", "EVENT_UNROUTED")]
        assert await host.read(lambda tx: host.grants.get(tx, f"route:porch:{RESTART}")) is None
    assert rig.calls == [("light.turn_on", "light.lamp", {})]


@pytest.mark.anyio
async def test_a_revoked_route_stays_revoked_across_a_restart(rig):
    async with rig.open() as host:
        await rig.ask("tab5_voix_stop")
        await host.write(lambda tx: host.grants.revoke(tx, "route:porch:tab5_voix_stop", by="test"))
    async with rig.open():
        assert (await rig.ask("tab5_voix_stop")).failure_code == "CAPABILITY_DENIED"
    assert len(rig.calls) == 1


@pytest.mark.anyio
async def test_the_routes_command_shows_each_target_by_its_name(rig):
    def run(*more):
        return CliRunner().invoke(main, ["events", "routes", "-c", str(rig.config), *more]).output

    stopped = await anyio.to_thread.run_sync(run)
    async with rig.open():
        listed = json.loads(await anyio.to_thread.run_sync(run, "--json"))
    assert "home/select.tablet_assistant " in stopped
    assert [each["target"] for each in listed] == [
        "home/assist_satellite.tablet",
        "home/media_player.tablet",
        "home/select.tablet_assistant",
        *["home/@events"] * 7,
    ]


@pytest.mark.anyio
async def test_the_capabilities_hold_their_limits_for_any_caller(rig):
    rig.home.add("media_player.radio", "idle", {"supported_features": 1})
    rig.home.add("assist_satellite.mute", "idle", {"supported_features": 2})
    event = {"event": "onceward_tab5_maj_ecran", "device": "porch"}
    cases = [
        ("event.fire.v1", "@events", event, None),
        ("event.fire.v1", "@events", event | {"device": "shed"}, "ARGUMENT_DENIED"),
        ("event.fire.v1", "@events", event | {"event": "onceward_other"}, "ARGUMENT_DENIED"),
        ("event.fire.v1", "@events", event | {"event": "call_service"}, "INVALID_ARGUMENTS"),
        ("event.fire.v1", "@events", event | {"data": {"device": "shed"}}, "INVALID_ARGUMENTS"),
        ("select.option.set.v1", "select.tablet_a_speed", {"option": "Chat"}, "TARGET_EXCLUDED"),
        ("media.stop.v1", "media_player.radio", {}, "CAPABILITY_UNSUPPORTED"),
        ("media.stop.v1", "media_player.attic", {}, "CAPABILITY_DENIED"),
        ("voice.announce.v1", "assist_satellite.mute", {"message": "a"}, "CAPABILITY_UNSUPPORTED"),
        ("voice.announce.v1", "assist_satellite.tablet", {"media_id": "a"}, "INVALID_ARGUMENTS"),
    ]
    async with rig.open() as host:
        for capability, target, arguments, code in cases:
            request = Request(
                job_id="device:1",
                caller="device:porch",
                capability=capability,
                target=f"home/{target}",
                arguments=arguments,
            )
            assert (await host.dry_run(request)).failure_code == code, (target, arguments)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TAB5.replace("tab5", "tab6"), "no such profile. Choose from: tab5"),
        (TAB5.replace('adapter = "home"', ""), "name the Home Assistant adapter"),
        (TAB5.replace('"home"', '"porch"'), 'porch.adapter: it must have type = "homeassistant"'),
        (TAB5.replace("porch", "home"), 'no [adapters.home] with type = "esphome"'),
        (TAB5 + 'without = ["restart"]', "without names restart"),
        (ROUTE.replace("bell", '"esphome.bell"') + LAMP_ON, "without `esphome.`"),
        (ROUTE + POWER, "capability with either target or own"),
        (ROUTE + LAMP_ON.replace("light.lamp", "light.*"), "Name one target"),
        (ROUTE + LAMP_ON.replace("home/", "hom/"), "there is no [adapters.hom]"),
        (ROUTE + LAMP, "give value under arguments, or as a required field"),
        (ROUTE + LAMP + 'arguments.value = "true"', "value cannot take this value"),
        (ROUTE + LAMP + "fields.value = {}", 'needs type = "boolean"'),
        (ROUTE + LAMP_ON + 'fields.value.type = "boolean"', "value is given twice"),
        (ROUTE + LAMP_ON + "fields.brightness = {}", "has no argument brightness"),
        (ROUTE + LAMP_ON + "fields.entity_id = {}", "entity_id can never come from an event"),
        (ROUTE + LAMP_ON + "rat = 1", "Did you mean rate?"),
        (ROUTE + CODE + "arguments.code_slot = 1\nfields.usercode = {}", "fix usercode"),
        (TAB5 + ROUTE + POWER + 'own.kind = "lock"', "applies to fan, light, switch"),
        (TAB5 + ROUTE + 'fire = "homeassistant_stop"', "Start it with onceward_"),
        (TAB5 + ROUTE + 'capability = "event.fire.v1"\ntarget = "home/@events"', "write fire ="),
        (TAB5 + ROUTE + 'fire = "onceward_a"\nfields.n.type = "integer"', "needs min and max"),
        (TAB5 + ROUTE + 'fire = "onceward_a"\nfields.n.choices = [1]', "a valid text value"),
    ],
)
def test_check_names_a_route_that_could_never_run(tmp_path, table, message):
    (tmp_path / "ha.token").write_text("token")
    home = '[adapters.home]\ntype = "homeassistant"\nurl = "http://127.0.0.1:9"\n'
    config = tmp_path / "gateway.toml"
    config.write_text(home + 'token_file = "ha.token"\n' + device_table("porch", 9) + table)
    result = CliRunner().invoke(main, ["check", "-c", str(config)])
    assert result.exit_code == 1
    assert "plugins.events.devices" in result.output and message in result.output


@pytest.mark.parametrize("text", ["1.0", "1e1", "1_0", "0x1", "\u0661", "0", "13", "9" * 5000])
def test_an_integer_is_plain_digits_within_its_bounds(text):
    with pytest.raises(ValueError, match="must be"):
        Field(type="integer", min=1, max=12).read(text)


@given(st.text(max_size=12) | st.from_regex(r" ?[-+]?\d{1,4}(-W?\d\d-?\d\d?)?\n?", fullmatch=True))
def test_a_field_gives_a_value_within_its_type_or_says_what_it_must_be(text):
    for table, holds in (
        ({"max_length": 8}, lambda value: value == text and len(value) <= 8 and "\0" not in value),
        ({"type": "integer", "min": -5, "max": 99}, lambda value: value in range(-5, 100)),
        ({"type": "integer", "choices": [1, 2]}, lambda value: value in (1, 2)),
        ({"type": "boolean"}, lambda value: isinstance(value, bool)),
        ({"type": "date"}, lambda value: [len(part) for part in value.split("-")] == [4, 2, 2]),
    ):
        try:
            assert holds(msgspec.convert(table, Field).read(text))
        except ValueError as error:
            assert str(error).startswith("must be")


@pytest.mark.anyio
async def test_a_route_that_asks_acts_on_the_next_event_after_a_yes(rig):
    rig.configure(ROUTE + LAMP_ON + "ask = true\n")
    async with rig.open() as host:
        await host.consents.decide((await rig.ask("bell")).consent, allow=True, by="api:admin")
        assert rig.calls == []
        codes = [(await rig.ask("bell")).failure_code for _ in range(2)]
    assert (codes, len(rig.calls)) == ([None, "CONSENT_REQUIRED"], 1)


@pytest.mark.anyio
async def test_an_event_and_its_keys_are_routed_as_the_firmware_spells_them(rig):
    route = ROUTE.replace("bell", '"slider.moved"') + 'fire = "onceward_slid"\n'
    fields = 'fields.slide-way = {}\nfields."Finger Count" = {}\nfields.2nd.argument = "second"'
    rig.configure(TAB5 + route + fields)
    async with rig.open():
        await rig.ask("slider.moved", **{"slide-way": "up", "Finger Count": "2", "2nd": "x"})
    data = {"device": "porch", "slide_way": "up", "finger_count": "2", "second": "x"}
    assert rig.calls == [("event.fire", None, {"event": "onceward_slid", "data": data})]


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("fields.2nd = {}", "the field 2nd needs argument"),
        ("fields.Entity-ID = {}", "entity_id can never come from an event"),
        ("fields.a-b = {}\nfields.a_b = {}", "a_b is given twice"),
        (f"fields.{'k' * 65} = {{}}", "fields.kkk.*as the firmware does"),
    ],
)
async def test_a_key_that_cannot_be_routed_is_named(rig, fields, cause):
    rig.configure(ROUTE + 'fire = "onceward_bell"\n' + fields)
    with pytest.raises(ConfigError, match=cause):
        async with rig.open():
            pass
