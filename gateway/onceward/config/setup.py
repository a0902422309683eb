"""The configuration, checked whole against its plugins, before anything is started or changed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import tzinfo
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

from onceward.authority import soundness
from onceward.callbacks import describe_fault
from onceward.config import file as config_file
from onceward.config.decoding import Decoder, nearest
from onceward.errors import OncewardError, Refusal
from onceward.model.capability import Capability
from onceward.model.grant import GrantSet
from onceward.model.settings import Retention, Settings
from onceward.plugins.loading import Catalogue, Plugin, installed_since_start


@dataclass(frozen=True)
class Configured:
    """One adapter or service. It has no settings if its plugin is at fault."""

    plugin: Plugin
    settings: Settings | None


@dataclass(frozen=True)
class Setup:
    path: Path
    text: str
    data_dir: Path
    time_zone: tzinfo
    retention: Retention
    catalogue: Catalogue
    capabilities: Mapping[str, Capability[Any]]
    adapters: Mapping[str, Configured]
    services: Mapping[str, Configured]
    """In starting order."""
    grant_sets: list[GrantSet]
    """The file's, with those whose capability is missing because a plugin is at fault."""
    secret_files: set[Path]


@contextmanager
def _reading_table(decoder: Decoder, key: str) -> Iterator[None]:
    """A plugin's own code checks its table, and what it raises by mistake may quote a secret."""
    try:
        yield
    except OncewardError:
        raise
    except (Exception, SystemExit) as error:
        fault = describe_fault("reading it", error)
        raise decoder.error(key, f"{fault}. Repair or disable its plugin.") from None


def load(path: Path, given: Mapping[str, object] | None = None, *, strict: bool = True) -> Setup:
    """Raises `ConfigError`. It reads files, but touches neither network nor data folder.

    Without `strict`, a failed policy is let through, to be listed but never run.
    """
    file, decoder = config_file.read(path)
    catalogue = Catalogue(given or {})
    adapter_plugins = {
        name: _load(catalogue, decoder, f"adapters.{name}.type", table.get("type"))
        for name, table in file.adapters.items()
    }
    tables = dict(file.plugins)
    for name in file.plugins:
        for brought in catalogue.brought_by(_load(catalogue, decoder, f"plugins.{name}", name)):
            _load(catalogue, decoder, f"plugins.{name}", brought)
            tables.setdefault(brought, {})
    catalogue.settle_clashes()
    order = _starting_order(catalogue, decoder, tables)
    for plugin in catalogue.loaded.values():
        if strict and plugin.fault and plugin.is_policy:
            raise decoder.error(f"plugins.{plugin.name}", policy_failure(plugin))

    capabilities = {each.id: each for plugin in catalogue.working for each in plugin.capabilities}
    zone = config_file.time_zone(file, decoder)
    adapters = {
        name: _adapter(decoder, name, plugin, file.adapters[name])
        for name, plugin in adapter_plugins.items()
    }
    services = {name: _service(decoder, catalogue.loaded[name], tables[name]) for name in order}
    _check_fit(decoder, services, capabilities, adapter_plugins)
    return Setup(
        path=path,
        text=decoder.text,
        data_dir=config_file.data_folder(file, decoder),
        time_zone=zone,
        retention=file.retention,
        catalogue=catalogue,
        capabilities=capabilities,
        adapters=adapters,
        services=services,
        grant_sets=_grant_sets(file, decoder, zone, catalogue, capabilities),
        secret_files=decoder.secrets,
    )


def policy_failure(plugin: Plugin) -> str:
    return (
        f"{plugin.fault}. It holds a policy, and running without that would allow more. "
        "Repair the plugin, or remove its table."
    )


def _load(catalogue: Catalogue, decoder: Decoder, key: str, name: Any) -> Plugin:
    if not isinstance(name, str):
        raise decoder.error(
            key, "this key is required. `onceward plugins` lists what is installed."
        )
    if name not in catalogue.names:
        if name in installed_since_start():
            raise decoder.error(key, _needs_restart({name}))
        raise decoder.error(key, f"no plugin {name} is installed. {nearest(name, catalogue.names)}")
    return catalogue.load(name)


def _needs_restart(plugins: set[str]) -> str:
    return f"Restart the gateway to load {', '.join(sorted(plugins))}, installed since it started."


def _starting_order(catalogue: Catalogue, decoder: Decoder, tables: Mapping[str, Any]) -> list[str]:
    needs: dict[str, tuple[str, ...]] = {}
    graph: dict[str, list[str]] = {}
    for name in tables:
        service = catalogue.loaded[name].service
        needs[name], after = (service.needs, service.after) if service else ((), ())
        for needed in needs[name]:
            if needed not in tables:
                raise decoder.error(f"plugins.{name}", f"it needs [plugins.{needed}]. Add that.")
        graph[name] = [other for other in (*needs[name], *after) if other in tables]
    try:
        order = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise decoder.error(
            "plugins", f"these need each other: {', '.join(error.args[1])}."
        ) from None
    for name in order:
        for needed in needs[name]:
            if catalogue.loaded[needed].fault:
                catalogue.loaded[name].fault = f"it needs {needed}, which failed"
    return order


def _adapter(decoder: Decoder, name: str, plugin: Plugin, table: dict[str, Any]) -> Configured:
    if plugin.fault:
        return Configured(plugin, None)
    if plugin.adapter is None:
        raise decoder.error(
            f"adapters.{name}.type", f"{plugin.name} is no adapter. Use [plugins.{plugin.name}]."
        )
    own = {key: value for key, value in table.items() if key != "type"}
    with _reading_table(decoder, f"adapters.{name}"):
        return Configured(
            plugin, decoder.decode(own, plugin.adapter.settings_type, f"adapters.{name}")
        )


def _service(decoder: Decoder, plugin: Plugin, table: dict[str, Any]) -> Configured:
    key = f"plugins.{plugin.name}"
    if plugin.fault:
        return Configured(plugin, None)
    if plugin.adapter and not plugin.service:
        raise decoder.error(
            key, f'this is an adapter. Use [adapters.NAME], type = "{plugin.name}".'
        )
    kind = plugin.service.settings_type if plugin.service else Settings
    with _reading_table(decoder, key):
        return Configured(plugin, decoder.decode(table, kind, key))


def _check_fit(
    decoder: Decoder,
    services: Mapping[str, Configured],
    capabilities: Mapping[str, Capability[Any]],
    adapters: Mapping[str, Plugin],
) -> None:
    types = {name: plugin.name for name, plugin in adapters.items()}
    for name, configured in services.items():
        if configured.plugin.service and configured.settings is not None:
            with _reading_table(decoder, f"plugins.{name}"):
                try:
                    configured.plugin.service.check_settings(
                        configured.settings, capabilities, types
                    )
                except ValueError as error:
                    raise decoder.error("", f"plugins.{name}.{error}") from None


def _grant_sets(
    file: config_file.File,
    decoder: Decoder,
    zone: tzinfo,
    catalogue: Catalogue,
    capabilities: Mapping[str, Capability[Any]],
) -> list[GrantSet]:
    adapters = {*file.adapters, *file.plugins}  # A service can be an adapter under its own name.
    faulty = any(plugin.fault for plugin in catalogue.loaded.values())
    claims, sets = catalogue.claims, []
    for index, grant_set in enumerate(config_file.grant_sets(file, decoder, zone)):
        key, (grant,) = f"grants[{index}]", grant_set.grants
        if grant.capability not in capabilities:
            if faulty:  # Its plugin may be the one at fault, which must not stop the rest.
                sets.append(grant_set)
                continue
            new = installed_since_start()
            advice = _needs_restart(new) if new else nearest(grant.capability, capabilities)
            raise decoder.error(f"{key}.capability", f"no enabled plugin provides it. {advice}")
        try:
            soundness.checked(grant_set, capabilities)
        except Refusal as refusal:
            # It may be written for a failed plugin's capability of the same id.
            if not (claims.in_doubt and grant.capability in claims.built_in):
                raise decoder.error(key, refusal.detail) from None
        for target in grant.targets:
            if (adapter := target.partition("/")[0]) not in adapters:
                raise decoder.error(
                    f"{key}.targets",
                    f"there is no [adapters.{adapter}]. {nearest(adapter, file.adapters)}",
                )
        sets.append(grant_set)
    return sets
