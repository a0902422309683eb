"""Imports what a gateway of the campaign would import at each start. It makes no state."""

import gc
from importlib import import_module
from pkgutil import walk_packages

import apprise

_PLUGINS = ("bookings", "cloudlink", "console", "http", "notify", "passes", "scripts", "timeline")
_PACKAGES = (
    "onceward",
    "onceward_adapters",
    "onceward_capabilities",
    *(f"onceward_plugins.{name}" for name in _PLUGINS),
)

for _package in _PACKAGES:
    for _module in walk_packages(import_module(_package).__path__, f"{_package}."):
        if not _module.name.endswith("__main__"):
            import_module(_module.name)
for _name in ("faults.launch", "anyio._backends._asyncio", "httpcore"):
    import_module(_name)
apprise.Apprise().add("json://127.0.0.1")  # It imports its services on first use.
gc.freeze()  # Or each fork's collector would copy every page.
