"""The entry point `notify`.

Apprise is slow to import, so only a configuration with `[plugins.notify]` loads it.
"""

from importlib.util import find_spec
from typing import Any

from onceward import ConfigError, Service, hookimpl

onceward_api = 1


@hookimpl
def register_service() -> type[Service[Any]]:
    """Offer the service to the gateway."""
    if not find_spec("apprise"):
        raise ConfigError(
            "Notices need the extra `notify`. In Onceward's checkout, run: pip install '.[notify]'"
        )
    from onceward_plugins.notify.service import Notifier

    return Notifier
