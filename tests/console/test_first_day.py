"""The owner's guide to a first lamp, and a first pass, with real Home Assistant and Chromium."""

import os
import pty
import re
import subprocess
import time

import pytest
from playwright.async_api import expect

from tests.support.processes import ONCEWARD, GatewayProcess, onceward
from tests.support.waiting import wait_until

pytestmark = [pytest.mark.anyio, pytest.mark.interop, pytest.mark.timeout(600)]
expect.set_options(timeout=30_000)

LAMP = "home/light.lamp"


@pytest.fixture
def network_address(lab):
    """The lab's private namespace has only loopback, so this stands for the home's network."""
    subprocess.run(["ip", "address", "replace", "192.0.2.1/32", "dev", "lo"], check=True)
    return "192.0.2.1"


def init_on_a_terminal(url, token):
    owner, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([ONCEWARD, "init"], start_new_session=True, **streams) as process:
        os.close(terminal)
        shown = b""
        for prompt, answer in (
            (b"8123]: ", url),
            (b"Security): ", token),
            (b"[yes]: ", "y"),
            (b"signs you in", ""),
        ):
            while prompt not in shown:
                shown += os.read(owner, 1024)
            if answer:
                os.write(owner, f"{answer}\n".encode())
    os.close(owner)
    assert process.returncode == 0


async def test_a_new_owner_switches_a_lamp_and_so_does_their_guest(
    lab, browser, network_address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    config = tmp_path / "gateway.toml"
    lab.call("light.turn_off", entity_id="light.lamp")
    started_s = time.monotonic()
    init_on_a_terminal(f"{lab.url}/profile/security", lab.token)
    with GatewayProcess(config) as gateway:
        wait_until(lambda: "Connected to Home Assistant" in gateway.log)
        console = onceward("console")
        assert "ssh -L 8470:127.0.0.1:8470" in console.stderr
        owner = await browser.sign_in(console.stdout.strip())
        await expect(owner.get_by_role("heading", name="The gateway can act")).to_be_visible()
        # The one warning follows from the yes to guests' phones.
        await expect(owner.locator(".notice")).to_contain_text(["Guests' links sent to"])
        await expect(owner.locator(".notice")).to_have_count(1)
        await browser.check_layout(owner, "first-overview")
        assert "CAPABILITY_DENIED" in onceward("send", LAMP, "on").stdout
        assert lab.state("light.lamp") == "off"

        await owner.get_by_role("link", name="Grants").click()
        await owner.get_by_role("link", name="New grant").click()
        await expect(owner.get_by_role("combobox", name="Who")).to_have_value("api:admin")
        await owner.get_by_label(LAMP).check()
        await browser.check_layout(owner, "first-grant")
        await owner.get_by_role("button", name="Create grant").click()
        stored = f"The grant for api:admin is stored. {LAMP}: It is a template entity"
        await expect(owner.get_by_role("status")).to_contain_text(stored)
        assert LAMP in onceward("targets").stdout
        assert onceward("send", LAMP, "on").stdout.startswith("provider-accepted")
        wait_until(lambda: lab.state("light.lamp") == "on")
        print(f"The lamp is on after {time.monotonic() - started_s:.1f} s.")

        await owner.get_by_role("link", name="Passes").click()
        await owner.get_by_role("link", name="New pass").click()
        await expect(owner.get_by_text("works only on your home network")).to_be_visible()
        await owner.get_by_label("Guest's name").fill("Weekend guest")
        await owner.get_by_label(LAMP).check()
        await owner.get_by_role("button", name="Create pass").click()
        await expect(owner.locator("svg.qr")).to_be_visible()
        await browser.check_layout(owner, "first-pass")
        link = await owner.locator("#link").inner_text()
        assert link.startswith(f"http://{network_address}:8471/guest#")
        guest = await browser.open(link, phone=True)
        await guest.get_by_role("button", name="Off", exact=True).tap()
        await expect(guest.get_by_text("Now off")).to_be_visible()
        assert lab.state("light.lamp") == "off"
        print(f"The guest has switched it after {time.monotonic() - started_s:.1f} s.")
        assert "Guests' links sent to 0.0.0.0:8471 cross" in onceward("doctor").stdout
    assert lab.token not in gateway.log


async def test_a_console_on_every_address_prints_a_link_for_another_computer(
    browser, network_address, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    onceward("init", "--listen", "0.0.0.0:0", stdin=subprocess.DEVNULL)
    with GatewayProcess(tmp_path / "gateway.toml"):
        console = onceward("console")
        assert console.stdout.startswith("http://127.0.0.1:")
        page = await browser.sign_in(re.search(r"http://\S+", console.stderr)[0])
        assert page.url.startswith(f"http://{network_address}:")
        await page.get_by_role("button", name="Sign out").click()
        await expect(page.get_by_label("Token")).to_be_visible()
