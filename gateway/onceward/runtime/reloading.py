"""Reloading the configuration of a running gateway. It applies the whole file or none of it."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

import anyio.to_thread
import msgspec

from onceward.authority import file_grants
from onceward.callbacks import log_fault
from onceward.config import setup as config_setup
from onceward.config.setup import Setup
from onceward.errors import ConfigError
from onceward.plugins.parts import Adapter
from onceward.runtime.gateway import Gateway
from onceward.store.transaction import Transaction

log = logging.getLogger("onceward")


async def reload(gateway: Gateway, plugins: Mapping[str, object] | None) -> None:
    old = gateway.setup
    new = await anyio.to_thread.run_sync(config_setup.load, old.path, plugins)
    if fixed := list(needing_restart(old, new)):
        raise ConfigError(
            f"{old.path}: {', '.join(fixed)}: this changes only on a restart. Nothing was reloaded."
        )

    def store(tx: Transaction) -> None:
        file_grants.declare(tx, gateway.grant_tables, new.grant_sets)
        tx.audit("configuration.reloaded")

    await gateway.database.write(store)
    gateway.setup = replace(new, catalogue=old.catalogue)
    gateway.clock._move_to(new.time_zone)
    for part, host in list(gateway.hosts.items()):
        configured = (new.adapters if isinstance(part, Adapter) else new.services).get(host.name)
        if configured and configured.settings is not None:
            part.settings = configured.settings
            try:
                await part.reloaded()
            except Exception as error:
                log_fault(host.name, error)
                host.set_status(False, "It failed to reload. Restart the gateway.")
    log.info("Reloaded %s", old.path)


def needing_restart(old: Setup, new: Setup) -> Iterator[str]:
    if old.data_dir != new.data_dir:
        yield "data_dir"
    for section, before, after in (
        ("adapters", old.adapters, new.adapters),
        ("plugins", old.services, new.services),
    ):
        for name in sorted({*before, *after}):
            was, now = before.get(name), after.get(name)
            if not (was and now) or type(was.settings) is not type(now.settings):
                yield f"{section}.{name}"
            elif was.settings is not None:
                part = was.plugin.adapter if section == "adapters" else was.plugin.service
                for field in msgspec.structs.fields(was.settings):
                    same = getattr(was.settings, field.name) == getattr(now.settings, field.name)
                    if not (same or (part and field.name in part.reloadable)):
                        yield f"{section}.{name}.{field.encode_name}"
