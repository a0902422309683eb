"""Tests wait on conditions. The limits are generous, since they only matter when a test fails."""

import atexit
import inspect
import socket
import time

import anyio


async def until(condition, timeout_s=30):
    """The first true result of a plain or async function."""
    with anyio.fail_after(timeout_s):
        while True:
            result = condition()
            if result := (await result if inspect.isawaitable(result) else result):
                return result
            await anyio.sleep(0.01)


def wait_until(condition, timeout_s=30):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.02)
    return result


def free_port():
    """Nothing listens on it and a server may, but the kernel gives it to no other test."""
    holder = socket.socket()
    atexit.register(holder.close)
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


def accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
