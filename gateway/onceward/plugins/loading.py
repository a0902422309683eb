"""Finding the installed plugins, and loading them.

A plugin is imported only when the configuration names it, and its faults stay its own. A new
built-in yields: a name or an id that a stranger may have had before stays the stranger's.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import EntryPoint, EntryPoints, entry_points
from typing import Any

import pluggy

from onceward.authority.claims import Claims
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
    has_registered: bool = False
    """Whether its hooks have answered, so that what it claims is known."""
    capabilities: list[Capability[Any]] = field(default_factory=list)
    bindings: list[Binding[Any]] = field(default_factory=list)
    adapter: type[Adapter[Any]] | None = None
    service: type[Service[Any]] | None = None

    @property
    def parts(self) -> list[type[Part[Any]]]:
        return [part for part in (self.adapter, self.service) if part]

    @property
    def is_built_in(self) -> bool:
        return self.package == _OWN_PACKAGE

    @property
    def deadline_s(self) -> float | None:
        """To load, and again to start. A slow boot must not cost a gateway its own parts."""
        return None if self.is_built_in else DEADLINE_S


@cache
def _entry_points() -> Callable[..., EntryPoints]:
    """One scan of the installed packages, to select groups from."""
    return entry_points().select


def installed_since_start() -> set[str]:
    """The plugins that this process cannot load, since they came after its one scan."""
    return entry_points(group="onceward").names - _entry_points()(group="onceward").names


class Catalogue:
    """What is installed, and what of it has been loaded."""

    def __init__(self, given: Mapping[str, object]) -> None:
        self.loaded: dict[str, Plugin] = {}
        self._given = given
        self._policies = {
            (_package(point)[0], point.name) for point in _entry_points()(group="onceward.policies")
        }
        self._points: dict[str, list[EntryPoint]] = defaultdict(list)
        self._yielded: set[str] = set()
        """The new built-ins that stay out, because a stranger has their name."""
        points = _entry_points()(group="onceward")
        taken = {*given, *(point.name for point in points if not _is_built_in(point))}
        for point in points:
            if _is_built_in(point) and point.name in taken - first_release.PLUGINS:
                self._yielded.add(point.name)
            else:
                self._points[point.name].append(point)
        for name, found in self._points.items():
            if any(map(_loads_unasked, found)):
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
        packages = [_package(point) for point in self._points[name]]
        is_policy = any((package, name) in self._policies for package, _ in packages)
        return Plugin(name, *packages[0], is_policy=is_policy)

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

    def brought_by(self, plugin: Plugin) -> list[str]:
        """What is enabled along with a plugin. A built-in never enables a stranger of that name."""
        brings = plugin.service.brings if plugin.service else ()
        return [name for name in brings if not (plugin.is_built_in and name in self._yielded)]

    def settle_clashes(self) -> None:
        """Where two claim one capability or binding, a new built-in yields and an old one wins."""
        strangers = [each for each in self.loaded.values() if not each.is_built_in]
        for plugin in self.loaded.values():
            if plugin.is_built_in:
                _yield_to(strangers, plugin, self._yielded)
        claims: dict[str, list[Plugin]] = defaultdict(list)
        for plugin in self.loaded.values():
            for capability in plugin.capabilities:
                claims[capability.id].append(plugin)
            for binding in plugin.bindings:
                claims[f"the {binding.adapter} binding of {binding.capability}"].append(plugin)
        for claim, plugins in claims.items():
            for plugin in plugins:
                if len(plugins) > 1 and not plugin.is_built_in:
                    rivals = " and ".join(each.name for each in plugins)
                    plugin.fault = f"{rivals} both claim {claim}. Disable one"

    @property
    def working(self) -> list[Plugin]:
        return [plugin for plugin in self.loaded.values() if not plugin.fault]

    @property
    def claims(self) -> Claims:
        """Ask once the clashes are settled."""
        plugins = self.loaded.values()
        strangers = [each for each in plugins if not each.is_built_in]
        return Claims(
            built_in=_new_ids(each for each in plugins if each.is_built_in),
            strangers=_new_ids(strangers),
            in_doubt=any(not each.has_registered for each in strangers),
        )


def _new_ids(plugins: Iterable[Plugin]) -> frozenset[str]:
    ids = frozenset(each.id for plugin in plugins for each in plugin.capabilities)
    return ids.difference(first_release.CAPABILITIES)


def _yield_to(strangers: list[Plugin], built_in: Plugin, adapter_types: set[str]) -> None:
    """Take from a built-in each new capability, binding and script step that a stranger has."""
    ids = _new_ids(strangers)
    bound = {(each.capability, each.adapter) for plugin in strangers for each in plugin.bindings}
    actions = {
        step.action for plugin in strangers for each in plugin.capabilities for step in each.steps
    }

    def keeping_clear(capability: Capability[Any]) -> Capability[Any]:
        steps = tuple(step for step in capability.steps if step.action not in actions)
        if capability.id in first_release.CAPABILITIES or steps == capability.steps:
            return capability
        return replace(capability, steps=steps)

    built_in.capabilities = [
        keeping_clear(each) for each in built_in.capabilities if each.id not in ids
    ]
    built_in.bindings = [
        each
        for each in built_in.bindings
        if each.adapter in first_release.CAPABILITIES.get(each.capability, ())
        or not (
            each.capability in ids
            or each.adapter in adapter_types
            or (each.capability, each.adapter) in bound
        )
    ]


def _package(point: EntryPoint) -> tuple[str, str]:
    return _name_and_version(point.dist) if point.dist else ("", "")


@cache
def _name_and_version(distribution: Any) -> tuple[str, str]:
    metadata = distribution.metadata
    return metadata["Name"], metadata["Version"]


def _is_built_in(point: EntryPoint) -> bool:
    return _package(point)[0] == _OWN_PACKAGE


def _loads_unasked(point: EntryPoint) -> bool:
    package, _, module = point.module.partition(".")
    is_capability = package == "onceward_capabilities" and not module.startswith("opt_in.")
    return is_capability and _is_built_in(point)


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
    plugin.capabilities, plugin.bindings, plugin.has_registered = capabilities, bindings, True
    plugin.adapter, plugin.service = next(iter(adapters), None), next(iter(services), None)
