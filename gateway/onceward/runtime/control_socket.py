"""The socket in the data folder, through which commands reach a running gateway.

Whoever can open that socket can read the keys beside it, so it needs no other authentication.
"""

import asyncio
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.abc import SocketStream, TaskStatus
from anyio.streams.buffered import BufferedByteReceiveStream

from onceward.callbacks import log_fault
from onceward.calls import Calls
from onceward.errors import OncewardError, Refusal

SOCKET_FILE = "control.sock"
_MAX_QUERY_BYTES = 1 << 20
_MAX_ANSWER_BYTES = 256 << 20
_ACCEPT_AGAIN_S = 0.1
_GONE = (anyio.IncompleteRead, anyio.BrokenResourceError, anyio.DelimiterNotFound)


class _Query(msgspec.Struct):
    control: str
    query: dict[str, Any]


class _Answer(msgspec.Struct):
    value: Any = None
    code: str | None = None
    error: str | None = None


class NotRunning(OncewardError):
    pass


async def serve(folder: Path, controls: Calls, *, task_status: TaskStatus[None]) -> None:
    # Plain sockets: anyio's Unix streams raise in the loop if a stop and a command share a turn.
    with _listening(folder) as listener:
        async with anyio.create_task_group() as commands:
            task_status.started()
            while True:
                await anyio.wait_readable(listener)
                try:
                    commands.start_soon(_converse, listener.accept()[0], controls)
                except OSError:  # Such as too many open files. The command stays in the queue.
                    await anyio.sleep(_ACCEPT_AGAIN_S)


async def is_served(folder: Path) -> bool:
    with suppress(NotRunning):
        async with await _connect(folder):
            return True
    return False


async def _connect(folder: Path) -> SocketStream:
    try:
        with _address(folder) as address:
            return await anyio.connect_unix(address)
    except (FileNotFoundError, ConnectionRefusedError):
        raise NotRunning("The gateway is not running. Start it with `onceward run`.") from None
    except OSError as error:
        raise OncewardError(
            f"{folder} cannot be opened ({error.strerror}). Check data_dir, and run this as the "
            "gateway's user."
        ) from None


async def call(folder: Path, control: str, query: dict[str, Any]) -> Any:
    try:
        async with await _connect(folder) as stream:
            await stream.send(msgspec.json.encode(_Query(control, query)) + b"\n")
            line = await BufferedByteReceiveStream(stream).receive_until(b"\n", _MAX_ANSWER_BYTES)
    except _GONE:
        raise OncewardError("The gateway did not answer, and may or may not have acted.") from None
    answer = msgspec.json.decode(line, type=_Answer)
    if answer.error is not None:
        raise Refusal(answer.code, answer.error) if answer.code else OncewardError(answer.error)
    return answer.value


async def _converse(client: socket.socket, controls: Calls) -> None:
    loop, line = asyncio.get_running_loop(), bytearray()
    with client, suppress(OSError, msgspec.DecodeError, UnicodeError, RecursionError):
        client.setblocking(False)
        while not line.endswith(b"\n"):
            more = await loop.sock_recv(client, 1 << 16)
            line += more
            if not more or len(line) > _MAX_QUERY_BYTES:
                return
        answer = await _answer(controls, msgspec.json.decode(line, type=_Query))
        await loop.sock_sendall(client, answer + b"\n")


async def _answer(controls: Calls, asked: _Query) -> bytes:
    try:
        return msgspec.json.encode(_Answer(await controls.call(asked.control, asked.query)))
    except OncewardError as error:
        failure = _Answer(code=error.code if isinstance(error, Refusal) else None, error=str(error))
    except Exception as error:
        log_fault(asked.control, error)
        failure = _Answer(error="The command failed inside the gateway. Its log says where.")
    return msgspec.json.encode(failure)


@contextmanager
def _listening(folder: Path) -> Iterator[socket.socket]:
    path = folder / SOCKET_FILE
    with socket.socket(socket.AF_UNIX) as listener:
        try:
            path.unlink(missing_ok=True)  # A crash leaves it behind.
            with _address(folder) as address:
                listener.bind(address)
            path.chmod(0o600)
            listener.listen()
        except OSError as error:
            raise OncewardError(
                f"No socket can be made in {folder} ({error.strerror}). "
                "Use a local disk for data_dir."
            ) from None
        listener.setblocking(False)
        try:
            yield listener
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def _address(folder: Path) -> Iterator[str]:
    """A socket's path may have only about 100 bytes. Linux offers a short way to any folder."""
    path = str(folder / SOCKET_FILE)
    if len(os.fsencode(path)) < 100:
        yield path
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}/{SOCKET_FILE}"
    finally:
        os.close(descriptor)
