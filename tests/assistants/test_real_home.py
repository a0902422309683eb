"""Two real clients against real Home Assistant, with a real notice and a yes given in Chromium."""

import asyncio
import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import anyio
import pytest

from tests.assistants.client import DIM, LOCK, assistant
from tests.core.rig import PLUG, grant
from tests.support.browser import browser  # noqa: F401
from tests.support.waiting import until
from tests.support.web import serving_config, write_config

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

DIMMER, DOOR = "home/light.dimmer", "home/lock.front_door"


async def by_python(url, token, tool, given):
    async with assistant(url, token) as client:
        result = await client.call_tool(tool, given)
    return SimpleNamespace(failed=result.is_error, answer=result.structured_content)


async def by_inspector(url, token, tool, given):
    pairs = [
        f"{key}={value if isinstance(value, str) else json.dumps(value)}"
        for key, value in given.items()
    ]
    command = [Path(os.environ["LAB_HOME"], "inspector/run"), f"{url}/mcp", "--transport", "http"]
    command += ["--header", f"Authorization: Bearer {token}", "--method", "tools/call"]
    command += ["--tool-name", tool, *(["--tool-arg", *pairs] if pairs else [])]
    done = await anyio.run_process(command, check=False)
    printed, _ = json.JSONDecoder().raw_decode(done.stdout.decode())
    return SimpleNamespace(failed=done.returncode != 0, answer=printed["structuredContent"])


@pytest.fixture
async def site(lab, tmp_path):
    notices = []

    async def receive(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        length = int(re.search(r"content-length: (\d+)", head, re.IGNORECASE)[1])
        notices.append(json.loads(await reader.readexactly(length))["message"])
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\nConnection: close\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(receive, "127.0.0.1", 0) as server:
        (tmp_path / "notify.urls").write_text(
            f"json://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        )
        (tmp_path / "ha.token").write_text(lab.token)
        plugins = '[plugins.mcp]\n[plugins.entry]\n[plugins.notify]\nurls_file = "notify.urls"\n'
        config = write_config(tmp_path, plugins + grant(PLUG, who="api:admin"))
        real = f'type = "homeassistant"\nurl = "{lab.url}"\ntoken_file = "ha.token"'
        config.write_text(config.read_text().replace('type = "memory"', real))
        async with serving_config(config) as site:
            await until(lambda: site.host.find_target(DOOR))
            site.notices = notices
            yield site


@pytest.mark.parametrize("client", [by_python, by_inspector])
async def test_an_assistant_keeps_to_its_grants_and_unlocks_once_after_a_yes(
    lab,
    site,
    browser,  # noqa: F811
    client,
):
    page = await browser.sign_in(await site.link(), phone=True)
    await page.get_by_role("link", name="Assistants").click()
    await page.get_by_label("Its name").fill("helper")
    for name in (DIMMER, DOOR):
        await page.get_by_label(name).check()
    await page.get_by_label("Highest brightness").fill("60")
    await browser.check_layout(page, "assistant-form")
    await page.get_by_role("button", name="Connect").click()
    token = await page.locator("#token").inner_text()
    await browser.check_layout(page, "assistant-token")

    def call(tool, **given):
        return client(site.url, token, tool, given)

    def effects():
        return [int(lab.state(f"counter.{name}")) for name in ("dimmed", "unlocked")]

    lab.call("counter.reset", entity_id=["counter.dimmed", "counter.unlocked"])
    listed = await call("list_targets")
    assert [each["target"] for each in listed.answer["targets"]] == [DIMMER, DOOR]
    dimmed = await call("act", capability=DIM, target=DIMMER, arguments={"percent": 40})
    refused = await call("act", capability=DIM, target=DIMMER, arguments={"percent": 80})
    assert (dimmed.failed, refused.failed, effects()) == (False, True, [1, 0])
    assert "60%" in refused.answer["detail"]

    async def say_yes():
        (notice,) = await until(lambda: [each for each in site.notices if "/consents/" in each])
        await page.goto(re.search(r"http\S+", notice)[0])
        assert effects() == [1, 0]
        await page.get_by_role("button", name="Allow once").click()

    unlock = {"capability": LOCK, "target": DOOR, "arguments": {"locked": False}, "job_id": "door"}
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(say_yes)
        unlocked = await call("act", **unlock)
    again = await call("act", **unlock)
    assert (unlocked.failed, unlocked.answer["repeat"], again.answer["repeat"]) == (
        False,
        False,
        True,
    )
    assert effects() == [1, 1]
