"""Writes a calendar that the console has set up into the configuration, and reloads it.

The address goes into a secret file beside the configuration, named here and never by the form.
In the data folder, restoring an older backup would take it away, and the gateway would not start.
"""

import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import anyio

from onceward import Host, OncewardError, Refusal, edit_config

_TABLE = "plugins.bookings.calendars"


async def save(
    host: Host, name: str, table: Mapping[str, Any], address: str | None, by: str
) -> None:
    """Set these keys of a calendar, and its address if one is given."""
    file = _address_file(host, name)

    def work() -> None:
        if address is None:
            edit_config(host.config_path, {f"{_TABLE}.{name}": table})
            return
        before = file.read_text("utf-8") if file.exists() else None
        _write_secret(file, address)
        try:
            source = {"url_file": file.name, "entity": None}
            edit_config(host.config_path, {f"{_TABLE}.{name}": {**table, **source}})
        except OncewardError:
            file.unlink() if before is None else _write_secret(file, before)
            raise

    await _change(host, work, "bookings.saved", name, by)


async def remove(host: Host, name: str, by: str) -> None:
    """Take a calendar out, with its address if the console wrote that."""

    def work() -> None:
        # The plugin's own table may have been only implied by this one.
        edit_config(host.config_path, {_TABLE: {name: None}})
        edit_config(host.config_path, {"plugins.bookings": {}})
        _address_file(host, name).unlink(missing_ok=True)

    await _change(host, work, "bookings.removed", name, by)


async def _change(host: Host, work: Callable[[], None], kind: str, name: str, by: str) -> None:
    try:
        await anyio.to_thread.run_sync(work)
    except OSError as error:
        detail = f"The configuration's folder cannot be written to: {error.strerror}."
        raise Refusal("INVALID_CALENDAR", detail) from None
    except OncewardError as error:
        raise Refusal("INVALID_CALENDAR", str(error)) from None
    await host.write(lambda tx: tx.audit(kind, calendar=name, by=by))
    try:
        await host.ask("reload", type(None))
    except OncewardError as error:
        detail = f"It is in the file, but takes effect only after a restart. {error}"
        raise Refusal("BOOKING_CONFLICT", detail) from None


def _address_file(host: Host, name: str) -> Path:
    return host.config_path.absolute().with_name(f"bookings-{name}.url")


def _write_secret(file: Path, text: str) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=file.parent, delete=False) as draft:
        draft.write(text)
        draft.flush()
        os.fsync(draft.fileno())
    Path(draft.name).replace(file)
