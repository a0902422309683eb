"""Reads the event routes from a gateway's configuration, for the firmware check.

Nothing else in the file is read, so a firmware's CI needs none of its secrets.
"""

from pathlib import Path

import msgspec

from onceward import ConfigError, parse_toml, read_text
from onceward_plugins.events.rules import Rules
from onceward_plugins.events.settings import EventsSettings

_MAX_BYTES = 8 << 20


class _Plugins(msgspec.Struct):
    events: EventsSettings = EventsSettings()


class _File(msgspec.Struct):
    plugins: _Plugins = msgspec.field(default_factory=_Plugins)


def configured_rules(config: Path) -> dict[str, Rules]:
    """Each device's rules, by its name. Raises `ConfigError`."""
    try:
        raw = parse_toml(read_text(config, _MAX_BYTES))
        file = msgspec.convert(raw, _File, dec_hook=lambda kind, name: kind(name))
    except (ValueError, msgspec.ValidationError) as error:
        raise ConfigError(f"{config}: {error}. `onceward check` says more.") from None
    if not file.plugins.events.devices:
        raise ConfigError(f"{config} has no [plugins.events.devices.NAME] to check against.")
    return {name: device.rules() for name, device in file.plugins.events.devices.items()}
