"""Writes a calendar that the console has set up into the configuration, and reloads it.

The address goes into a secret file beside the configuration, named here and never by the form.
In the data folder, restoring an older backup would take it away, and the gateway would not start.
"""

from collections.abc import Mapping
from typing import Any

import anyio

from onceward import Host, OncewardError, Refusal

_TABLE = "plugins.bookings.calendars"


async def save(
    host: Host, name: str, table: Mapping[str, Any], address: str | None, by: str
) -> None:
    """Set these keys of a calendar, and its address if one is given."""
    secrets = {}
    if address is not None:
        secrets[_address_file(name)] = address
        table = {**table, "url_file": _address_file(name), "entity": None}
    await _change(host, tables={f"{_TABLE}.{name}": table}, secrets=secrets, by=by)
    await host.write(lambda tx: tx.audit("bookings.saved", calendar=name, by=by))


async def remove(host: Host, name: str, by: str) -> None:
    """Take a calendar out, with its address if the console wrote that."""
    # The plugin's own table may have been only implied by this one.
    await _change(host, tables={_TABLE: {name: None}, "plugins.bookings": {}}, by=by)
    await host.write(lambda tx: tx.audit("bookings.removed", calendar=name, by=by))
    await anyio.Path(host.config_path).with_name(_address_file(name)).unlink(missing_ok=True)


async def _change(host: Host, **query: Any) -> None:
    try:
        await host.ask("config.change", bool, **query)
    except Refusal as refusal:
        if refusal.code != "SETTINGS_CONFLICT":
            raise
        raise Refusal("BOOKING_CONFLICT", refusal.detail) from None
    except OncewardError as error:
        raise Refusal("INVALID_CALENDAR", str(error)) from None


def _address_file(name: str) -> str:
    return f"bookings-{name}.url"
