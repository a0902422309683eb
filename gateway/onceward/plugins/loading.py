"""Finding the installed plugins, and loading them.

A plugin is imported only when the configuration names it, and its faults stay its own.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any

import pluggy

from onceward.callbacks import describe_fault
from onceward.errors import PluginMistake
from onceward.model.capability import Binding, Capability
from onceward.plugins import first_release, hooks
from onceward.plugins.parts import Adapter, Part, Service

DEADLINE_S = 10.0
_OWN_PACKAGE = "onceward"


@dataclass
class Plugin:
    """What is known of one plugin. With a `fault`, which says why, it is left out."""

    name: str
    package: str = ""
    version: str = ""
    is_policy: bool = False
    fault: str | None = None
    capabilities: list[Capability[Any]] = field(default_factory=list)
    bindings: list[Binding[Any]] = field(default_factory=list)
    adapter: type[Adapter[Any]] | None = None
    service: type[Service[Any]] | None = None

    @property
    def parts(self) -> list[type[Part[Any]]]:
        return [part for part in (self.adapter, self.service) if part]

    @property
    def deadline_s(self) -> float | None:
        """To load, and again to start. A slow boot must not cost a gateway its own parts."""
        return None if self.package == _OWN_PACKAGE else DEADLINE_S


@cache
def _entry_points() -> Callable[..., EntryPoints]:
    """One scan of the installed packages, to select groups from."""
    return entry_points().select


class Catalogue:
    """What is installed, and what of it has been loaded."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self.loaded: dict[str, Plugin] = {}
        self._given = given
        self._policies = _entry_points()(group="onceward.policies").names
        self._points: dict[str, list[EntryPoint]] = defaultdict(list)
        for point in _entry_points()(group="onceward"):
            self._points[point.name].append(point)
        for name, points in self._points.items():
            if any(
                _package(point)[0] == _OWN_PACKAGE and _is_capability(point) for point in points
            ):
                self.load(name)

    @property
    def names(self) -> set[str]:
        return {*self._points, *self._given}

    def describe(self, name: str) -> Plugin:
        """What is known of a plugin without importing it."""
        if name in self.loaded:
            return self.loaded[name]
        if name in self._given:
            return Plugin(name, is_policy=getattr(self._given[name], "onceward_policy", False))
        return Plugin(name, *_package(self._points[name][0]), is_policy=name in self._policies)

    def load(self, name: str) -> Plugin:
        """Import a plugin and call its hooks, once. A failure becomes its `fault`."""
        if name in self.loaded:
            return self.loaded[name]
        plugin = self.describe(name)
        if name in self._given:
            plugin = _within_deadline(plugin, lambda: self._given[name])
        elif len(self._points[name]) > 1:
            packages = " and ".join(sorted(_package(point)[0] for point in self._points[name]))
            plugin.fault = f"the packages {packages} both use this name. Uninstall one"
        else:
            plugin = _within_deadline(plugin, self._points[name][0].load)
        self.loaded[name] = plugin
        return plugin

    def settle_clashes(self) -> None:
        """Where two plugins claim one capability or binding, only a built-in one wins."""
        claimed = {
            each.id
            for plugin in self.loaded.values()
            if plugin.package != _OWN_PACKAGE
            for each in plugin.capabilities
        } - first_release.CAPABILITIES
        for plugin in self.loaded.values():
            if plugin.package == _OWN_PACKAGE:
                plugin.capabilities = [
                    each for each in plugin.capabilities if each.id not in claimed
                ]
                plugin.bindings = [
                    each for each in plugin.bindings if each.capability not in claimed
                ]
        claims: dict[str, list[Plugin]] = defaultdict(list)
        for plugin in self.loaded.values():
            for capability in plugin.capabilities:
                claims[capability.id].append(plugin)
            for binding in plugin.bindings:
                claims[f"the {binding.adapter} binding of {binding.capability}"].append(plugin)
        for claim, plugins in claims.items():
            for plugin in plugins:
                if len(plugins) > 1 and plugin.package != _OWN_PACKAGE:
                    rivals = " and ".join(each.name for each in plugins)
                    plugin.fault = f"{rivals} both claim {claim}. Disable one"

    @property
    def working(self) -> list[Plugin]:
        return [plugin for plugin in self.loaded.values() if not plugin.fault]


def _package(point: EntryPoint) -> tuple[str, str]:
    return _name_and_version(point.dist) if point.dist else ("", "")


@cache
def _name_and_version(distribution: Any) -> tuple[str, str]:
    metadata = distribution.metadata
    return metadata["Name"], metadata["Version"]


def _is_capability(point: EntryPoint) -> bool:
    package, _, module = point.module.partition(".")
    return package == "onceward_capabilities" and not module.startswith("opt_in.")


def _within_deadline(described: Plugin, source: Callable[[], object]) -> Plugin:
    """Import in a thread that can be left behind, since Python cannot interrupt a hang."""
    plugin = Plugin(described.name, described.package, described.version, described.is_policy)

    def register() -> None:
        try:
            _register(plugin, source())
        except pluggy.PluginValidationError as error:
            plugin.fault = str(error)
        except BaseException as error:
            plugin.fault = describe_fault("loading it", error)

    thread = threading.Thread(target=register, name=f"load {plugin.name}", daemon=True)
    thread.start()
    thread.join(plugin.deadline_s)
    if thread.is_alive():
        described.fault = f"it did not load within {DEADLINE_S:g} s"
        return described
    return plugin


def _register(plugin: Plugin, module: object) -> None:
    version = getattr(module, "onceward_api", None)
    if version != hooks.API_VERSION:
        built = "declares no `onceward_api`" if version is None else f"is for plugin API {version}"
        raise PluginMistake(f"it {built}, and this gateway has API {hooks.API_VERSION}")
    manager = pluggy.PluginManager("onceward")
    manager.add_hookspecs(hooks)
    manager.register(module, plugin.name)
    manager.check_pending()
    for caller in manager.get_hookcallers(module) or ():
        if any(each.wrapper or each.hookwrapper for each in caller.get_hookimpls()):
            raise PluginMistake(f"it wraps {caller.name}, and hook wrappers are refused")
    hook = manager.hook
    for name, caller in vars(hook).items():
        # Such a plugin would seem to be running, and its policy would not be.
        if hasattr(module, name) and not caller.get_hookimpls():
            raise PluginMistake(f"its {name} is not marked @hookimpl")
    capabilities = [each for found in hook.register_capabilities() for each in found]
    bindings = [each for found in hook.register_bindings() for each in found]
    adapters, services = hook.register_adapter(), hook.register_service()
    if not (
        all(isinstance(each, Capability) for each in capabilities)
        and all(isinstance(each, Binding) for each in bindings)
        and all(issubclass(each, Adapter) for each in adapters)
        and all(issubclass(each, Service) for each in services)
    ):
        raise PluginMistake("one of its hooks returned the wrong type")
    plugin.capabilities, plugin.bindings = capabilities, bindings
    plugin.adapter, plugin.service = next(iter(adapters), None), next(iter(services), None)
