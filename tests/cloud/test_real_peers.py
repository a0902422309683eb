"""The Cloud with a Mosquitto that wants TLS and logins, and the README with a real lamp."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import anyio
import pytest

from onceward import SecretFile
from onceward_adapters.mqtt import BrokerError, BrokerSettings, connect
from tests.cloud.rig import ACCEPTED, founded
from tests.cloud.test_offers import link_of
from tests.release.surface import ROOT
from tests.support.mosquitto import Mosquitto
from tests.support.processes import ONCEWARD, onceward
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


def login_of(home):
    table = tomllib.loads(home.config.read_text())["plugins"]["cloudlink"]
    password = home.folder / table["password_file"]
    settings = BrokerSettings(
        url=table["url"],
        ca_file=home.folder / table["ca_file"],
        username=table["username"],
        password_file=SecretFile(password, password.read_text().strip()),
    )
    return connect(settings, client_id=f"onceward-{table['gateway_id']}", version="5")


async def test_each_gateway_gets_a_login_for_its_own_topics_until_it_is_removed(tmp_path):
    logins = tmp_path / "logins.json"
    subprocess.run(["mosquitto_ctrl", "dynsec", "init", logins, "cloud", "secret"], check=True)
    (plugin,) = Path("/usr/lib").glob("*/mosquitto_dynamic_security.so")
    extra = f"allow_anonymous false\nplugin {plugin}\nplugin_opt_config_file {logins}"
    with Mosquitto(tmp_path / "broker", tls=True, extra=extra) as broker:
        url = broker.url.replace("//", "//cloud:secret@")
        async with founded(tmp_path, "--broker", url, "--dynamic-security", takeover_s=2) as site:
            site.config.write_text(site.config.read_text() + f'ca_file = "{broker.ca_file}"\n')
            async with site.worker():
                home, other = await site.enrol(), await site.enrol("other")
                async with site.online(home):
                    assert await site.outcome("a") == ACCEPTED
                theirs, own = link_of(home)[1], link_of(other)[1]
                async with login_of(other) as link:
                    await link.publish(own + "up/heartbeat", b"{}")
                    for topic in (theirs + "up/heartbeat", theirs + "down/ack", own + "down/ack"):
                        with pytest.raises(BrokerError, match="refused the message"):
                            await link.publish(topic, b"{}")
                    for topic in (theirs + "down/#", theirs + "up/#", "#"):
                        with pytest.raises(BrokerError, match="denies"):
                            await link.subscribe(topic)
                    await site.run("remove", "other")
                    with pytest.raises(BrokerError), anyio.fail_after(30):
                        await anext(link)
                with pytest.raises(BrokerError, match="refused the connection"):
                    async with login_of(other):
                        pass


async def test_logins_that_were_made_elsewhere_work_with_the_manuals_acl(tmp_path):
    (acl,) = re.findall(r"```text\n(user cloud.*?)```", (ROOT / "docs/cloud.md").read_text(), re.S)
    with Mosquitto(tmp_path / "broker", users={"cloud": "secret"}, acl=acl) as broker:
        url = broker.url.replace("//", "//cloud:secret@")
        async with founded(tmp_path, "--broker", url) as site:
            invited, home = await site.cloud.invite("flat"), await site.new_home("flat")
            add = ["mosquitto_passwd", "-b", broker.folder / "passwords", invited.gateway_id, "pw"]
            subprocess.run(add, check=True)
            broker.restart()
            (tmp_path / "password").write_text("pw")
            login = "--username", invited.gateway_id, "--password-file", tmp_path / "password"
            async with site.worker():
                await home.join(invited.invitation, "--control", *login)
                async with site.online(home):
                    assert await site.outcome("a") == ACCEPTED


def test_the_readmes_commands_go_from_an_empty_folder_to_a_real_lamp(lab, tmp_path):
    section = (ROOT / "README.md").read_text().partition("## Your own Cloud")[2]
    blocks = re.findall(r"```sh\n(.*?)```", section, re.S)[:2]
    (init, grant), commands = (block.splitlines() for block in blocks)
    assert init.startswith("onceward init  ") and len(commands) == 5
    made = onceward("init", "--url", lab.url, "--token-file", "-", input=lab.token, cwd=tmp_path)
    assert made.returncode == 0, made.stderr
    shell = {"shell": True, "cwd": tmp_path, "text": True, "stdout": subprocess.PIPE}
    shell["env"] = {**os.environ, "PATH": f"{ONCEWARD.parent}:{os.environ['PATH']}"}
    running = []
    assert lab.state("light.lamp") == "off"
    try:
        for line in (each.partition("#")[0].strip() for each in (grant, *commands[:-1])):
            if line.endswith("&"):
                running.append(subprocess.Popen(f"exec {line[:-1]} 2>&1", **shell))
                assert any("Running with" in said for said in running[-1].stdout)
            else:
                subprocess.run(line, check=True, **shell)
        listing = "cloud", "targets", "flat", "-c", tmp_path / "cloud/cloud.toml"
        wait_until(lambda: "is_on=false" in onceward(*listing).stdout)
        assert subprocess.run(commands[-1], **shell).stdout.startswith("provider-accepted")
        assert lab.state("light.lamp") == "on"
    finally:
        for process in reversed(running):
            process.terminate()
            process.communicate(timeout=30)
    assert [process.returncode for process in running] == [0, 0]


def test_the_benchmark_still_runs():
    options = "--gateways", "60", "--rounds", "1", "--heartbeat-s", "1"
    command = [sys.executable, "-m", "benchmarks.cloud", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "| Gateways online | at least 60 | 60 | yes |" in done.stdout, done.stderr
