"""The app's `gateway.toml`: written at the first start, and brought up to date at each.

Only what the Supervisor and the app's options decide is touched. The rest is the owner's.
"""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Any

from onceward import OncewardError, edit_config, parse_toml, read_text
from onceward_plugins.app.extra_plugins import Enabling
from onceward_plugins.app.settings import CONSOLE_PORT, GUEST_PORT
from onceward_plugins.app.supervisor import Broker, Options, Supervisor

DATA_DIR = "gateway"
PLUGINS_DIR = "plugins"

_HOME = "home"
_FIRST = """\
# Onceward's console edits this file, and so may you. Restart the app afterwards.
# At each start the app sets data_dir, time_zone, [plugins.app], and the addresses and logins
# in [adapters.home], [adapters.broker] and [plugins.http]. It turns an extra plugin on when you
# list it, and off when you take it off the list. It keeps all else.
"""


def configure(
    config: Path, data: Path, supervisor: Supervisor, ingress: str, options: Options
) -> None:
    """Point the file at this start's Supervisor, token, ports, broker, time zone and plugins."""
    _refuse_https(config)
    # Apart from the configuration's folder, which file editors and shares can open.
    kept = data / "secrets"
    kept.mkdir(exist_ok=True)
    admin_token = kept / "admin.token"
    if not (admin_token.exists() and admin_token.stat().st_size):
        _save(admin_token, secrets.token_urlsafe(32))
    ports = supervisor.ports()
    tables: dict[str, dict[str, Any]] = {
        "": {"data_dir": str(data / DATA_DIR), "time_zone": os.environ.get("TZ") or "UTC"},
        f"adapters.{_HOME}": {
            "type": "homeassistant",
            "url": f"{supervisor.url}/core",
            "token_file": _save(kept / "supervisor.token", supervisor.token),
            # Over REST the proxy answers 502 whether or not it passed a call on, and with an
            # older Home Assistant it sends a call again after a 401.
            "transport": "websocket",
        },
        "plugins.http": {
            "listen": f"0.0.0.0:{CONSOLE_PORT}",
            "guest_listen": f"0.0.0.0:{GUEST_PORT}",
            "admin_token_file": str(admin_token),
            "trusted_proxies": list(options.trusted_proxies) or None,
        },
        "plugins.app": {
            "adapter": _HOME,
            "ingress_address": ingress,
            "console_port": ports.get(f"{CONSOLE_PORT}/tcp"),
            "guest_port": ports.get(f"{GUEST_PORT}/tcp"),
        },
    }
    # A broker that is away keeps its table, which may hold the owner's devices.
    if broker := supervisor.broker():
        tables["adapters.broker"] = _broker_table(broker, kept / "broker.password")
    if not config.exists():
        config.write_text(_FIRST)
    extras = Enabling(data / PLUGINS_DIR)
    edit_config(config, extras.tables_to_turn_off | tables)
    extras.enable_new(config)


def _refuse_https(config: Path) -> None:
    # A file that is missing or misshapen is dealt with when it is edited.
    with suppress(ValueError, KeyError, TypeError):
        if parse_toml(read_text(config))["plugins"]["http"]["cert_file"]:
            raise OncewardError(
                f"{config}: plugins.http.cert_file: the sidebar and the watchdog speak only plain "
                "HTTP. Remove cert_file and key_file, and put an HTTPS proxy in front instead."
            )


def _broker_table(broker: Broker, password_file: Path) -> dict[str, Any]:
    return {
        "type": "mqtt",
        "url": f"{'mqtts' if broker.ssl else 'mqtt'}://{broker.host}:{broker.port}",
        "username": broker.username or None,
        "password_file": _save(password_file, broker.password) if broker.password else None,
    }


def _save(path: Path, secret: str) -> str:
    path.write_text(secret + "\n")
    return str(path)
