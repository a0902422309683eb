"""The product's surface, one promise per line. Run as a module, it adds new ones to surface.txt."""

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
from onceward_cloud.worker.metrics import Metrics
from onceward_plugins.http import openapi
from onceward_plugins.mcp.descriptions import TOOLS
from tests.http.everything import everything
from tests.release.surface_python import python
from tests.release.surface_records import ROOT as ROOT
from tests.release.surface_records import audit_kinds, cloud_record_kinds, codes, events

SNAPSHOT = Path(__file__).with_name("surface.txt")
KEPT_CONTROLS = {
    "findings": Controls.findings,
    "health": Controls.health,
    "reload": Changes.reload,
    "config.change": Changes.change,
    "restore.confirm": Controls.confirm_restore,
    "targets": Controls.targets,
}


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
    arguments = (each for each in command.params if isinstance(each, click.Argument))
    for place, each in enumerate(arguments, 1):
        yield f"{path} #{place}" + "..." * (each.nargs == -1) + " (required)" * each.required
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, name), f"{path} {name}")


def plugins():
    points = distribution("onceward").entry_points.select(group="onceward")
    return [(point.name, point.load()) for point in points]


def settings():
    yield from _keys(msgspec.inspect.type_info(File), "")
    of_cloud = _keys(msgspec.inspect.type_info(CloudSettings), "cloud.")
    yield from (key for key in of_cloud if key != "cloud.http.guest_listen")  # Always refused.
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


def tools():
    for tool in TOOLS:
        name, takes = tool["name"], tool["input_schema"]
        yield name
        for each in takes["properties"]:
            yield f"{name} {each}" + " (required)" * (each in takes["required"])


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


def cloud_metrics():
    suffixes = {"counter": "_total"}
    return (each.name + suffixes.get(each.type, "") for each in Metrics()._registry.collect())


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
        "tool": tools,
        "code": codes,
        "audit": audit_kinds,
        "event": events,
        "cloud-record": cloud_record_kinds,
        "cloud-metric": cloud_metrics,
    }
    return {*served(), *(f"{kind} {line}" for kind, lines in kinds.items() for line in lines())}


def promised():
    return set(SNAPSHOT.read_text().splitlines())


if __name__ == "__main__":
    SNAPSHOT.touch()
    SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(promised() | surface())))
