"""What the app does before it needs a Supervisor, and the folder that `make app` writes."""

import json
import subprocess
import sys
from importlib.metadata import version

import pytest
import yaml

from tests.app.rig import FILES, write_wheel


def start(folder, **options):
    """As far as the Supervisor, at whose address nothing listens. pip sees only this folder."""
    (folder / "options.json").write_text(json.dumps(options))
    env = {"SUPERVISOR_TOKEN": "a-token", "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}
    flags = ["--data", folder, "--supervisor", "http://127.0.0.1:1", "--ingress", "127.0.0.1"]
    command = [sys.executable, "-m", "onceward", "app", "-c", folder / "gateway.toml", *flags]
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def test_an_extra_plugin_is_installed_alone_kept_without_a_network_and_removed(tmp_path):
    wheel = write_wheel(tmp_path)
    for pins in (["porch==1.0"], ["porch==1.0"], []):
        assert "The Supervisor does not answer" in start(tmp_path, extra_plugins=pins)
        assert (tmp_path / "plugins/porch.py").exists() == bool(pins)
        wheel.unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("pin", "advice"),
    [
        ("porch>=1", "has a mistake"),
        ("--target=x==1", "has a mistake"),
        ("Onceward==9", "brings Onceward itself"),
        ("porch==2", "pip could not install"),
    ],
)
def test_an_extra_plugin_that_is_not_pinned_or_not_there_stops_the_start(tmp_path, pin, advice):
    assert advice in start(tmp_path, extra_plugins=[pin])


def test_a_certificate_that_would_shut_the_sidebar_out_stops_the_start(tmp_path):
    (tmp_path / "gateway.toml").write_text('[plugins.http]\ncert_file = "home.pem"\n')
    assert "speak only plain HTTP" in start(tmp_path)


def test_the_folder_holds_one_app_of_this_version_with_its_source(tmp_path):
    subprocess.run([FILES.parent / "write.sh", tmp_path], check=True)
    endings = (".yaml", ".yml", ".json")
    (manifest,) = (each for each in tmp_path.rglob("config.*") if each.suffix in endings)
    assert yaml.safe_load(manifest.read_text())["version"] == version("onceward")
    assert (tmp_path / "repository.yaml").exists()
    source = {each.name for each in (manifest.parent / "source").iterdir()}
    assert {"pyproject.toml", "README.md", "gateway", "plugins", "docs"} <= source
    assert not {"tests", ".venv", ".git"} & source
