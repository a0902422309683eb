"""Only the known device, over the chosen kind of link, is sent or believed anything."""

import pytest
from anyio.to_thread import run_sync

from onceward import ConfigError, Refusal
from tests.adapters.porch import RELAY, porch, table
from tests.adapters.rig import ACCEPTED, ending
from tests.support.esphome_device import KEY, Device
from tests.support.processes import onceward
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

ENCRYPTED = 'key_file = "porch.key"'
OTHER_KEY = "A" * 43 + "="
OTHER_MAC = "06:00:00:00:00:02"
REFUSED = ("edge-rejected", "PROVIDER_UNAVAILABLE")


@pytest.mark.parametrize(
    ("key", "security", "code"),
    [
        (None, ENCRYPTED, "ENCRYPTION_MISSING"),
        (OTHER_KEY, ENCRYPTED, "ENCRYPTION_KEY_WRONG"),
        (KEY, "plaintext = true", "ENCRYPTION_REQUIRED"),
    ],
)
async def test_a_link_never_falls_back(tmp_path, key, security, code):
    (tmp_path / "porch.key").write_text(KEY)
    async with (
        Device(key=key) as device,
        porch(tmp_path, table(device.port, security=security), ready=False) as rig,
    ):
        await rig.says("porch", code)
        assert ending(await rig.power(RELAY)) == REFUSED
    assert device.received == []


async def test_a_new_key_works_after_a_reload_and_reaches_no_log(tmp_path, caplog):
    caplog.set_level("DEBUG")
    (tmp_path / "porch.key").write_text(OTHER_KEY)
    async with (
        Device(key=KEY) as device,
        porch(tmp_path, table(device.port, security=ENCRYPTED), ready=False) as rig,
    ):
        await rig.says("porch", "ENCRYPTION_KEY_WRONG")
        (tmp_path / "porch.key").write_text(f'\ufeff"{KEY}"\r\n')
        await rig.reload()
        await rig.ready("porch")
        assert ending(await rig.power(RELAY)) == ACCEPTED
        assert not [each for each in await rig.host.findings() if each.subject == "porch"]
    assert KEY not in caplog.text


@pytest.mark.parametrize("change", [{"name": "stranger"}, {"mac": OTHER_MAC}])
async def test_another_device_at_the_address_gets_nothing_even_after_a_restart(tmp_path, change):
    async with Device() as first, porch(tmp_path, table(first.port)) as rig:
        assert any("plaintext" in each.detail for each in await rig.host.findings())
    async with Device(**change) as other, porch(tmp_path, table(other.port), ready=False) as rig:
        assert "in place of porch (06:35:69:ab:f6:79)" in await rig.says("porch", "DEVICE_REPLACED")
        assert ending(await rig.power(RELAY)) == REFUSED
        assert await until(lambda: rig.host.history.entries("refusals"))
    asked = set(other.received) - {"AuthenticationRequest", "DisconnectRequest"}
    assert asked == {"HelloRequest", "DeviceInfoRequest"}


async def test_the_owner_accepts_a_replacement_by_its_mac(tmp_path):
    async with Device() as device, porch(tmp_path, table(device.port)) as rig:
        with pytest.raises(Refusal, match="No other device"):
            await rig.host.ask("esphome.accept.porch", str, mac=OTHER_MAC)
        device.mac = OTHER_MAC
        device.drop()
        status = await rig.says("porch", "DEVICE_REPLACED")
        with pytest.raises(Refusal, match="not that one"):
            await rig.host.ask("esphome.accept.porch", str, mac="06:00:00:00:00:03")

        _, *advised = status.split("`")[1].split()
        done = await run_sync(onceward, *advised, "-c", tmp_path / "gateway.toml")
        assert done.stdout == f"porch now means porch ({OTHER_MAC}).\n"
        await rig.ready("porch")
        assert ending(await rig.power(RELAY)) == ACCEPTED
        (entry,) = await rig.host.history.entries("changes", kinds=["device.repinned"])
        assert (entry.details["mac"], entry.details["was"]) == (OTHER_MAC, "06:35:69:ab:f6:79")


async def test_a_device_without_a_mac_is_not_known(tmp_path):
    async with Device(mac="") as device, porch(tmp_path, table(device.port), ready=False) as rig:
        await rig.says("porch", "no MAC address")
        assert not await rig.host.history.entries("changes", kinds=["device.pinned"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (table(9, security=""), "key_file is required, unless plaintext = true"),
        (table(9, security=f"plaintext = true\n{ENCRYPTED}"), "not both"),
        (table(9, security=ENCRYPTED), "does not hold a key"),
        (table(9).replace("127.0.0.1", "127.0.0.1:6053"), "only a name or an address"),
        (table(9).replace("127.0.0.1", "http://127.0.0.1"), "only a name or an address"),
    ],
)
async def test_a_mistake_in_the_table_is_named(tmp_path, text, words):
    (tmp_path / "porch.key").write_text("key: 493817")
    with pytest.raises(ConfigError, match=words) as error:
        async with porch(tmp_path, text, ready=False):
            pass
    assert "493817" not in str(error.value)
