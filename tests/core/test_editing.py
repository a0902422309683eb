"""A program may change the owner's file, and the owner still recognises it."""

import tomllib

import pytest

from onceward import ConfigError, edit_config

FILE = """\
# My gateway
time_zone = "UTC"   # for now

[plugins.http]
admin_token_file = 'admin.token'  # secret
requests_per_s = 5

# The data stays small.
[retention]
jobs = 1_000
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "admin.token").write_text("secret")
    (tmp_path / "gateway.toml").write_text(FILE)
    return tmp_path / "gateway.toml"


@pytest.mark.parametrize(("start", "newline"), [("", "\n"), ("\ufeff", "\r\n")])
def test_only_what_was_asked_changes(config, start, newline):
    config.write_bytes((start + FILE.replace("\n", newline)).encode())
    config.chmod(0o640)
    changes = {"": {"time_zone": "Asia/Tokyo"}, "plugins.http": {"requests_per_s": None}}
    edit_config(config, {**changes, "plugins.entry": {}})
    wanted = FILE.replace("UTC", "Asia/Tokyo").replace("requests_per_s = 5\n", "")
    wanted += "\n[plugins.entry]\n"
    assert config.read_bytes().decode() == start + wanted.replace("\n", newline)
    assert config.stat().st_mode & 0o777 == 0o640


def test_a_change_that_would_not_load_leaves_the_file_and_its_folder_alone(config):
    with pytest.raises(ConfigError, match=r"gateway\.toml: plugins\.http\.requests_per_s"):
        edit_config(config, {"plugins.http": {"requests_per_s": 0}})
    assert config.read_text() == FILE
    assert sorted(each.name for each in config.parent.iterdir()) == ["admin.token", "gateway.toml"]


def test_a_value_stays_text_and_a_link_stays_a_link(config):
    link = config.with_name("link.toml")
    link.symlink_to(config)
    odd = 'a"] [plugins.x] \\ é'
    edit_config(link, {"": {"data_dir": odd}})
    assert link.is_symlink()
    assert tomllib.loads(config.read_text())["data_dir"] == odd
