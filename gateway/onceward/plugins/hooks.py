"""The hooks, through which a plugin offers its capabilities, bindings, adapter and service.

A plugin is a module with `onceward_api = 1` and some of these, each marked `@hookimpl`. They only
register things at start-up; none runs during a job.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

from onceward.model.capability import Binding, Capability

if TYPE_CHECKING:
    from onceward.plugins.parts import Adapter, Service

API_VERSION = 1

hookspec = pluggy.HookspecMarker("onceward")
hookimpl = pluggy.HookimplMarker("onceward")


@hookspec
def register_capabilities() -> Iterable[Capability[Any]]:
    """New meanings for jobs."""
    raise NotImplementedError


@hookspec
def register_bindings() -> Iterable[Binding[Any]]:
    """Translations of any capability for any type of adapter."""
    raise NotImplementedError


@hookspec
def register_adapter() -> "type[Adapter[Any]]":
    """The adapter whose `type` is this plugin's name."""
    raise NotImplementedError


@hookspec
def register_service() -> "type[Service[Any]]":
    """What `[plugins.NAME]` starts: sources, policies, routes and background work."""
    raise NotImplementedError
