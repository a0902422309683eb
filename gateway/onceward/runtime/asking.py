"""`ask`, with which a command calls one of a gateway's controls.

A command works the same whether or not the gateway is running.
"""

from pathlib import Path
from typing import Any, Literal, TypeVar

import anyio
import msgspec

from onceward.config import file as config_file
from onceward.errors import ConfigError, Refusal
from onceward.runtime import control_socket

T = TypeVar("T")

_CONNECT_S = 10


def ask(
    config: Path,
    control: str,
    answer: type[T],
    /,
    *,
    if_stopped: Literal["open", "connect", "refuse"] = "open",
    **query: Any,
) -> T:
    """Call one of a gateway's controls from a command. Raises `OncewardError`.

    A stopped gateway is opened for this one call, with no source running. With `connect`, its
    adapters first get a few seconds to reach their providers.
    """
    folder, mistake = _data_folder(config)
    try:
        plain = msgspec.json.decode(msgspec.json.encode(query))
    except UnicodeEncodeError:
        detail = "An argument is not UTF-8. Check the terminal's encoding."
        raise Refusal("INVALID_REQUEST", detail) from None

    async def call() -> Any:
        try:
            return await control_socket.call(folder, control, plain)
        except control_socket.NotRunning:
            if mistake:
                raise mistake from None
            if if_stopped == "refuse":
                raise
        from onceward.runtime.lifecycle import running
        from onceward.store.folder import FolderBusy

        try:
            async with running(config, serving=False) as gateway:
                with anyio.move_on_after(_CONNECT_S if if_stopped == "connect" else 0):
                    while any(part.detail == "starting" for part in gateway.health().parts):
                        await anyio.sleep(0.02)
                return await gateway.registry.controls.call(control, plain)
        except FolderBusy:
            if not await control_socket.is_served(folder):
                raise
        # The gateway was just starting.
        return await control_socket.call(folder, control, plain)

    return msgspec.convert(anyio.run(call), answer)


def _data_folder(config: Path) -> tuple[Path, ConfigError | None]:
    """A gateway runs on through a mistake in its file, so a command must still find it."""
    try:
        return config_file.data_folder(*config_file.read(config)), None
    except ConfigError as mistake:
        try:
            return config_file.data_folder(*config_file.read(config, tables=False)), mistake
        except ConfigError:
            raise mistake from None
