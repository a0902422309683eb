import json
from contextlib import suppress

import pytest
import rfc8785
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from onceward import ConfigError, canonical_json
from onceward.cli.main import main
from onceward.config import file as config_file
from tests.core.rig import LAMP, PLUG, grant
from tests.support.processes import GatewayProcess, onceward

HOME = (
    '[adapters.home]\ntype = "homeassistant"\nurl = "http://127.0.0.1:9"\ntoken_file = "ha.token"\n'
)

json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


def check(folder, content):
    (folder / "ha.token").write_text("token\n")
    config = folder / "gateway.toml"
    config.write_bytes(content if isinstance(content, bytes) else content.encode())
    return CliRunner().invoke(main, ["check", "-c", str(config)], catch_exceptions=False)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('data_dri = "data"', "data_dri: unknown key. Did you mean data_dir?"),
        ("data_dir = 3", "data_dir: Expected text in quotes, got a whole number."),
        (r'data_dir = "D:\temp"', "Write paths with /"),
        (HOME.replace("ha.token", "~nobody-here/t"), "~nobody-here/t does not exist"),
        (HOME + 'transport = "REST"', "Choose from: rest, websocket."),
        (HOME + grant(LAMP).replace("[[grants]]", "[grants]"), "Start each with [[grants]]."),
        (HOME + grant(LAMP, more="ends_at = 31.01.2027"), "times go in straight double quotes"),
        ("data_dir = data", "not valid TOML"),
        ('time_zone = "Mars/Olympus"', "time_zone: set it to a name"),
        ("[plugins.htpp]", "plugins.htpp: no plugin htpp is installed. Did you mean http?"),
        ("[adapters.home]", "adapters.home.type: this key is required."),
        (HOME.replace("ha.token", "other"), "adapters.home.token_file: "),
        (HOME + "transprot = 1", "adapters.home.transprot: unknown key. Did you mean transport?"),
        (HOME + grant("hom/light.lamp"), "grants[0].targets: there is no [adapters.hom]."),
        (HOME + grant("home/light.*"), "Grants take no patterns."),
        (HOME + grant(LAMP, who="admin"), "not one caller with its prefix"),
        (HOME + grant(LAMP, capability="device.power.v1"), "Did you mean device.power.set.v1?"),
        (HOME + grant(LAMP, more='ends_at = "03/04/2027"'), "grants[0].ends_at: the day and the"),
        (HOME + grant(LAMP, more="arguments = { value = [1] }"), "grants[0]: value: "),
        ("a = " + "[" * 5000, "nested too deeply"),
        ("#" * (9 << 20), "larger than 8,388,608 bytes"),
        (HOME.encode("utf-16"), "is not UTF-8"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_mistake_gives_one_message_with_the_file_and_the_key(tmp_path, content, message):
    result = check(tmp_path, content)
    assert (result.exit_code, result.stderr.count("\n")) == (1, 1)
    assert "gateway.toml" in result.stderr
    assert message in result.stderr


def test_a_file_saved_on_windows_is_the_same_file(tmp_path):
    text = HOME + grant(LAMP)
    clean = check(tmp_path, text).output
    assert check(tmp_path, "\ufeff" + text.replace("\n", "\r\n")).output == clean
    assert "1 adapter(s), 0 plugin(s), 1 grant(s)" in clean
    assert not (tmp_path / "data").exists()


@pytest.mark.parametrize(
    "secret", ["eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9" * 9, "k3y/" * 10 + "key="]
)
def test_a_secret_pasted_in_place_of_its_file_is_not_repeated(tmp_path, secret):
    result = check(tmp_path, HOME.replace("ha.token", secret))
    assert "not the secret" in result.stderr
    assert secret[:20] not in result.stderr


@pytest.mark.anyio
@pytest.mark.parametrize("bad", ["[[grants]", grant(PLUG) + "[plugins.power]\n"])
async def test_a_bad_reload_leaves_the_running_configuration_in_place(rig, bad):
    async with rig.open() as host:
        rig.configure(bad)
        with pytest.raises(ConfigError, match=r"not valid TOML|only on a restart"):
            await host.ask("reload", type(None))
        assert [await rig.code(1), await rig.code(2, PLUG)] == [None, "CAPABILITY_DENIED"]


def test_doctor_exits_0_on_warnings_and_1_on_errors_and_says_what_to_do(tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text("")
    (tmp_path / "data").mkdir(mode=0o755)
    with GatewayProcess(config):
        warned = onceward("doctor", "--json", "-c", config)
        second = onceward("run", "-c", config)
        status = onceward("status", "-c", config)
    assert (status.returncode, status.stderr) == (1, "No adapter is connected.\n")
    config.write_text("nonsense = 1")
    failed = onceward("doctor", "--json", "-c", config)
    assert (warned.returncode, failed.returncode, second.returncode) == (0, 1, 1)
    assert "Another gateway is using" in second.stderr
    files, adapters = [each for each in json.loads(warned.stdout) if each["level"] != "ok"]
    (broken,) = [each for each in json.loads(failed.stdout) if each["level"] != "ok"]
    assert "No adapter is configured" in adapters["detail"]
    for finding, level in ((files, "warning"), (adapters, "warning"), (broken, "error")):
        assert finding["level"] == level
        assert finding["advice"]


@given(st.dictionaries(st.sampled_from(config_file.File.__struct_fields__), json_values))
def test_any_table_is_a_configuration_or_a_config_error(tmp_path, table):
    with suppress(ConfigError):
        decoded = config_file.Decoder(tmp_path, ()).decode(table, config_file.File, "")
        assert isinstance(decoded, config_file.File)


@given(json_values)
def test_canonical_json_is_rfc_8785(value):
    try:
        expected = rfc8785.dumps(value)
    except ValueError:
        with pytest.raises(ValueError, match=r"."):
            canonical_json(value)
    else:
        assert canonical_json(value) == expected
