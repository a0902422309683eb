"""The container's files agree with what `init` writes. None of this runs Docker."""

import re
import tomllib
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.processes import onceward

ROOT = Path(__file__).parents[2]


def test_compose_publishes_guests_pages_to_the_network_and_the_console_only_to_its_host(tmp_path):
    image = (ROOT / "Dockerfile").read_text()
    listen = re.search(r"ONCEWARD_LISTEN=(\S+)", image)[1]
    onceward("init", "--listen", listen, cwd=tmp_path, input="http://127.0.0.1:9\ntoken\nyes\n")
    http = tomllib.loads((tmp_path / "gateway.toml").read_text())["plugins"]["http"]
    console, guests = (http[key].removeprefix("0.0.0.0:") for key in ("listen", "guest_listen"))
    service = YAML(typ="safe").load(ROOT / "deploy/compose.yaml")["services"]["onceward"]
    assert service["ports"] == [f"127.0.0.1:{console}:{console}", f"{guests}:{guests}"]
    assert f"\nEXPOSE {console} {guests}\n" in image
