"""The product's surface, one promise per line. Run as a module, it adds new ones to surface.txt."""

import ast
import dataclasses
import enum
import importlib
import inspect
import json
import re
import tempfile
from importlib.metadata import distribution
from pathlib import Path

import anyio
import click
import msgspec

from onceward.cli.main import main
from onceward.config.file import File
from onceward.plugins import hooks
from onceward.runtime.changing import Changes
from onceward.runtime.controls import Controls
from onceward.runtime.target_list import Listed
from onceward_adapters.homeassistant.readers import Readers
from onceward_cloud.settings import CloudSettings
from onceward_cloud.worker.api import Api
from onceward_conformance.cloud.drafts import Draft, Options
from onceward_conformance.cloud.enrolled import Enrolled
from onceward_conformance.home.household import Call
from onceward_conformance.home.lock import Lock
from onceward_plugins.http import openapi
from onceward_plugins.http.credentials import Credentials
from tests.http.everything import everything

ROOT = Path(__file__).parents[2]
SNAPSHOT = Path(__file__).with_name("surface.txt")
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
CODE = re.compile(
    r"(?!ONCEWARD_|SUPERVISOR_)([A-Z]+(_[A-Z]+)+|AMBIGUOUS|INTERRUPTED|UNAUTHENTICATED)($|: )"
)
# The gateway builds these and hands them over, so their constructors are its own affair.
HANDED_OVER = {
    "AdapterHost",
    "Call",
    "Clock",
    "Cloud",
    "Connection",
    "Grants",
    "History",
    "Host",
    "Provider",
    "Source",
    "Transaction",
    "Web",
    "Words",
}
# No `__all__` lists these, but a public name leads to each. Only their members are promised.
REACHED = {
    "onceward_conformance.ReferenceCloud.enrol()": Enrolled,
    "onceward_conformance.ReferenceCloud.enrol().power()": Draft,
    "onceward_conformance.ReferenceCloud.enrol().power(**options)": Options,
    "onceward_conformance.VirtualHome.calls[]": Call,
    "onceward_conformance.VirtualHome.lock": Lock,
    "onceward_plugins.http.Web.credentials": Credentials,
}
KEPT_CONTROLS = {
    "findings": Controls.findings,
    "health": Controls.health,
    "reload": Changes.reload,
    "config.change": Changes.change,
    "restore.confirm": Controls.confirm_restore,
    "targets": Controls.targets,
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
    built = not (kind.__name__ in HANDED_OVER or issubclass(kind, (enum.Enum, str)))
    own_init = inspect.isfunction(kind.__init__) or issubclass(kind, msgspec.Struct)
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


def plugin_hooks():
    yield f"onceward_api = {hooks.API_VERSION}"
    yield from (name for name in vars(hooks) if name.startswith("register_"))


def controls():
    for name, handler in KEPT_CONTROLS.items():
        yield from _query(name, handler)
    yield from (f"targets gives {field}" for field in Listed.__struct_fields__)


def readers():
    for name, handler in vars(Readers).items():
        if not name.startswith("_"):
            yield from _query(name, handler)


def _query(name, handler):
    yield name
    for each in list(inspect.signature(handler).parameters.values())[1:]:
        yield f"{name} {each.name}" + " (required)" * (each.default is each.empty)


def entry_points():
    return (f"{each.group} {each.name}" for each in distribution("onceward").entry_points)


def commands(command=main, path="onceward"):
    context = click.Context(command)
    yield path
    for parameter in command.params:
        yield from (f"{path} {name}" for name in parameter.opts if name.startswith("-"))
        if parameter.envvar:
            yield f"{path} {parameter.envvar}"
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), f"{path} {name}")


def plugins():
    points = distribution("onceward").entry_points.select(group="onceward")
    return [(point.name, point.load()) for point in points]


def settings():
    yield from _keys(msgspec.inspect.type_info(File), "")
    yield from _keys(msgspec.inspect.type_info(CloudSettings), "cloud.")
    for name, module in plugins():
        for hook, table in (("register_adapter", "adapters"), ("register_service", "plugins")):
            if hasattr(module, hook):
                kind = msgspec.inspect.type_info(getattr(module, hook)().settings_type)
                yield from _keys(kind, f"{table}.{name}.")


def _keys(kind, path):
    for field in getattr(kind, "fields", ()):
        yield path + field.encode_name + " (required)" * field.required
        yield from _keys(field.type, f"{path}{field.encode_name}.")
    inner = [getattr(kind, name, None) for name in ("type", "item_type", "value_type")]
    for each in filter(None, (*inner, *getattr(kind, "types", ()))):
        yield from _keys(each, path)


def capabilities():
    for _, module in plugins():
        for each in getattr(module, "register_capabilities", list)():
            yield each.id
            yield from _keys(msgspec.inspect.type_info(each.arguments), f"{each.id} ")


def codes():
    """Every code in the product's source that is a whole text, or opens one before a colon."""
    for folder in ("gateway", "capabilities", "adapters", "plugins", "cloud"):
        for path in (ROOT / folder).rglob("*.py"):
            if path.match("rules/__init__.py"):  # Its `__all__` names constants.
                continue
            for node in ast.walk(ast.parse(path.read_text())):
                text = node.value if isinstance(node, ast.Constant) else None
                if isinstance(text, str) and (code := CODE.match(text)):
                    yield code[1]


def served():
    async def look(folder):
        async with everything(folder) as site:
            assert all(map(site.host.has_control, KEPT_CONTROLS))
            return [(await site.admin.get(path)).text for path in ("/openapi.json", "/metrics")]

    with tempfile.TemporaryDirectory() as folder:
        document, metrics = anyio.run(look, Path(folder))
    document = json.loads(document)
    for name in re.findall(r"^# TYPE (\S+)", metrics, re.MULTILINE):
        yield f"metric {name}"
    yield from _routes("route", document)
    yield from _routes("cloud-route", openapi.document(Api(None, None, None, None).table))


def _routes(kind, document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            route = f"{kind} {method.upper()} {path}"
            yield route
            queries = [each for each in operation.get("parameters", ()) if each["in"] == "query"]
            yield from (f"{route} ?{each['name']}" for each in queries)
            answers = [each for code, each in operation["responses"].items() if code[0] == "2"]
            for side, part in (("takes", operation.get("requestBody")), ("gives", answers)):
                if names := _field_names(part, document["components"]["schemas"], ()):
                    yield from (f"{route} {side} {name}" for name in sorted(names))


def _field_names(part, schemas, inside):
    if isinstance(part, dict) and (name := part.get("$ref", "").rpartition("/")[2]):
        return set() if name in inside else _field_names(schemas[name], schemas, (*inside, name))
    if isinstance(part, dict) and "properties" in part:
        return {
            name + rest
            for name, each in part["properties"].items()
            for rest in ("", *(f".{x}" for x in _field_names(each, schemas, inside)))
        }
    children = part.values() if isinstance(part, dict) else part if isinstance(part, list) else ()
    return {name for child in children for name in _field_names(child, schemas, inside)}


def surface():
    kinds = {
        "python": python,
        "hook": plugin_hooks,
        "control": controls,
        "reader": readers,
        "entry": entry_points,
        "command": commands,
        "setting": settings,
        "capability": capabilities,
        "code": codes,
    }
    return {*served(), *(f"{kind} {line}" for kind, lines in kinds.items() for line in lines())}


def promised():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())))
