"""The public Python names, with their members and parameters."""

import dataclasses
import enum
import importlib
import inspect
import re
import typing

import msgspec

from onceward_conformance.cloud.drafts import Draft, Options
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.home.household import Call
from onceward_conformance.home.lock import Lock
from onceward_plugins.http.browsers import Browsers, SignedIn
from onceward_plugins.http.credentials import Credentials

PUBLIC_MODULES = (
    "onceward",
    "onceward_capabilities.locks",
    "onceward_cloud",
    "onceward_conformance",
    "onceward_plugins.cloudlink",
    "onceward_plugins.cloudlink.wire",
    "onceward_plugins.console",
    "onceward_plugins.http",
    "onceward_plugins.notices",
    "onceward_plugins.passes",
    "onceward_plugins.timeline",
    "onceward_plugins.wording",
    "onceward_adapters.mqtt",
)
# Each module builds these and hands them over, so their constructors are its own affair.
_HANDED_OVER = {
    "onceward": """AdapterHost Allowance Allowed Consent Consents Grants History Host Input
        Scale Source Transaction""",
    "onceward_adapters.mqtt": "Connection",
    "onceward_cloud": "Cloud Entry Gateway Invited Job Target",
    "onceward_plugins.cloudlink.wire": """ActionReceipt Challenge ChallengeRequest Channel DataLoss
        DurableAck Envelope FleetReport Heartbeat Hello JoinRequest Manifest ManifestReport Message
        Observation Observations Offer Topology""",
    "onceward_plugins.http": "Call Web",
    "onceward_plugins.passes": "GuestPasses PassState",
    "onceward_plugins.wording": "Words",
}
HANDED_OVER = {f"{path}.{name}" for path, names in _HANDED_OVER.items() for name in names.split()}
# No `__all__` lists these, but a public name leads to each. Only their members are promised.
REACHED = {
    "onceward_conformance.ReferenceCloud.enrol()": Enrolled,
    "onceward_conformance.ReferenceCloud.enrol().power()": Draft,
    "onceward_conformance.ReferenceCloud.enrol().power(**options)": Options,
    "onceward_conformance.VirtualHome.calls[]": Call,
    "onceward_conformance.VirtualHome.lock": Lock,
    "onceward_plugins.http.Web.browsers": Browsers,
    "onceward_plugins.http.Web.browsers.all()[]": SignedIn,
    "onceward_plugins.http.Web.credentials": Credentials,
}


def python():
    for module in map(importlib.import_module, PUBLIC_MODULES):
        for name in module.__all__:
            value, path = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield from _class(path, value)
            else:
                yield path + (_signature(value) if inspect.isfunction(value) else "")
    for path, kind in REACHED.items():
        yield from _members(path, kind)


def _class(path, kind):
    built = not (path in HANDED_OVER or issubclass(kind, (enum.Enum, str)))
    own_init = inspect.isfunction(kind.__init__) or issubclass(kind, (msgspec.Struct, tuple))
    yield path
    if built and own_init:
        yield from (f"{path}({part})" for part in _parameters(kind))
    yield from _members(path, kind)


def _members(path, kind):
    for base in kind.__mro__:
        if base.__module__.startswith("onceward"):
            names = {*vars(base), *inspect.get_annotations(base), *_attributes(base)}
            for name in (name for name in names if not name.startswith("_")):
                member = getattr(kind, name, None)
                yield f"{path}.{name}" + (_signature(member) if inspect.isroutine(member) else "")
    if issubclass(kind, msgspec.Struct):
        for field in msgspec.structs.fields(kind):
            for inner in _unlisted_structs(field.type):
                yield from _members(f"{path}.{field.name}", inner)


def _unlisted_structs(hint):
    """Those in a field's type that no `__all__` lists, such as the parts of a message."""
    if inspect.isclass(hint) and issubclass(hint, msgspec.Struct):
        modules = map(importlib.import_module, PUBLIC_MODULES)
        if not any(getattr(module, hint.__name__, None) is hint for module in modules):
            yield hint
    for each in typing.get_args(hint):
        yield from _unlisted_structs(each)


def _attributes(kind):
    init = vars(kind).get("__init__")
    if inspect.isfunction(init) and not dataclasses.is_dataclass(kind):
        return re.findall(r"self\.(\w+)(?:: [^=\n]+)? = ", inspect.getsource(init))
    return ()


def _signature(function):
    waits = " async" * inspect.iscoroutinefunction(function)
    return f"({', '.join(_parameters(function, numbered=False))}){waits}"


def _parameters(function, numbered=True):
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        mark = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**", each.KEYWORD_ONLY: ":"}
        optional = "=" * (each.default is not each.empty)
        yield mark.get(each.kind, f"{place} " * numbered) + each.name + optional
