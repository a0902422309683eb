"""The entry point of the ESPHome adapter.

aioesphomeapi is slow to import, so only a configuration with such an adapter loads it.
"""

from importlib.util import find_spec
from typing import Any

from onceward import Adapter, ConfigError, hookimpl

onceward_api = 1


@hookimpl
def register_adapter() -> type[Adapter[Any]]:
    """Offer the adapter to the gateway."""
    if not find_spec("aioesphomeapi"):
        raise ConfigError(
            "ESPHome needs the extra `esphome`. In Onceward's checkout, run: "
            "pip install '.[esphome]'"
        )
    from onceward_adapters.esphome.adapter import EsphomeAdapter

    return EsphomeAdapter
