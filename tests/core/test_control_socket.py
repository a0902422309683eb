"""Nothing that happens on the control socket harms the gateway."""

import asyncio
import socket

import anyio
import pytest

from onceward import OncewardError
from onceward.calls import Calls
from onceward.runtime import control_socket

pytestmark = pytest.mark.anyio


def connected(folder):
    client = socket.socket(socket.AF_UNIX)
    with control_socket._address(folder) as address:
        client.connect(address)
    return client


@pytest.mark.parametrize("turns", range(8))
@pytest.mark.parametrize("event", ["connects", "leaves"])
async def test_a_stop_may_fall_in_the_same_turn_as_a_command(tmp_path, event, turns):
    """The test runner fails a test in which one of the loop's callbacks raised."""
    async with anyio.create_task_group() as tasks:
        await tasks.start(control_socket.serve, tmp_path, Calls(""))
        with connected(tmp_path):
            await anyio.wait_all_tasks_blocked()
            if event == "connects":
                connected(tmp_path).close()
                tasks.cancel_scope.cancel()
        for _ in range(turns):
            await asyncio.sleep(0)
        tasks.cancel_scope.cancel()
    assert not await control_socket.is_served(tmp_path)


async def test_no_query_and_no_answer_ends_the_serving(tmp_path):
    async def unprintable() -> str:
        return "\udcff"

    async def large() -> str:
        return "x" * 3_000_000

    controls = Calls("")
    controls.add("unprintable", unprintable)
    controls.add("large", large)
    async with anyio.create_task_group() as tasks:
        await tasks.start(control_socket.serve, tmp_path, controls)
        for line in (b"", b"{\n", b'{"control": "\xff", "query": {}}\n', b"[" * 50_000 + b"\n"):
            with connected(tmp_path) as client:
                client.sendall(line)
        with pytest.raises(OncewardError, match="did not answer"):
            await control_socket.call(tmp_path, "large", {"text": "x" * (2 << 20)})
        with pytest.raises(OncewardError, match="failed inside"):
            await control_socket.call(tmp_path, "unprintable", {})
        assert len(await control_socket.call(tmp_path, "large", {})) == 3_000_000
        assert (tmp_path / control_socket.SOCKET_FILE).stat().st_mode & 0o777 == 0o600
        tasks.cancel_scope.cancel()
