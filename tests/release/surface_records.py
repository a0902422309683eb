"""What others read of a gateway's and a Cloud's doings: failure codes, audit kinds and events."""

import ast
import re
import tempfile
from functools import cache, partial
from pathlib import Path

import anyio

from onceward import Service, hookimpl
from onceward.store.audit import CHECKPOINT
from onceward_adapters.mqtt import BrokerSettings, connect
from onceward_plugins.passes.store import _AUDITED
from tests.core.rig import START_MS
from tests.release.write_data_folder import household
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
GATEWAY = ("gateway", "capabilities", "adapters", "plugins")
CODE = re.compile(
    r"(?!ONCEWARD_|SUPERVISOR_)([A-Z]+(_[A-Z]+)+|AMBIGUOUS|INTERRUPTED|UNAUTHENTICATED)($|: )"
)
KIND = re.compile(r"[a-z_]+\.[a-z_]+")
# By the adapter's name in `household`.
EVENTS = {
    "state_changed": "home",
    "lock_event": "home",
    "device_message": "porch",
    "topic:#": "plugs",
}


def sources(*folders):
    """Each Python file's path, and all the nodes of its tree."""
    return [(path, _nodes(path)) for folder in folders for path in (ROOT / folder).rglob("*.py")]


@cache
def _nodes(path):
    return list(ast.walk(ast.parse(path.read_text())))


def _texts(nodes):
    constants = (node.value for node in nodes if isinstance(node, ast.Constant))
    return [each for each in constants if isinstance(each, str)]


def codes():
    """Every code in the product's source that is a whole text, or opens one before a colon."""
    for path, nodes in sources(*GATEWAY, "cloud"):
        if not path.match("rules/__init__.py"):  # Its `__all__` names constants.
            yield from (code[1] for code in map(CODE.match, _texts(nodes)) if code)


def audit_kinds():
    yield CHECKPOINT
    yield from (f"code.{state}" for state in _AUDITED)
    writers = ("audit", "audit_job", "audit_observation", "note_link", "_append")
    for _, nodes in sources(*GATEWAY):
        yield from _kinds(nodes, {*writers})


def cloud_record_kinds():
    for _, nodes in sources("cloud"):
        yield from _kinds(nodes, {"note"})


def _kinds(nodes, writers):
    """The kinds that one file gives its `writers`, directly, by a variable or by a function."""
    for node in nodes:
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        takes_kind = is_function and "kind" in (each.arg for each in node.args.args)
        if takes_kind and any(_arguments(ast.walk(node), writers)):
            writers.add(node.name)
    given = list(_arguments(nodes, writers))
    names = {each.id for each in given if isinstance(each, ast.Name)}
    for node in nodes:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in names:
            given.append(node.value)
    return filter(KIND.fullmatch, (text for each in given for text in _texts(ast.walk(each))))


def _arguments(nodes, functions):
    for node in nodes:
        called = node.func if isinstance(node, ast.Call) else None
        if getattr(called, "attr", getattr(called, "id", None)) in functions:
            yield from node.args


def events():
    """Each adapter's events with their fields, as a subscriber gets them."""
    heard = {}

    class Listening(Service):
        def __init__(self, host, settings):
            super().__init__(host, settings)
            for name, adapter in EVENTS.items():
                host.providers[adapter].subscribe(name, dict, partial(heard.setdefault, name))

    class Plugin:
        onceward_api = 1

        @hookimpl
        def register_service(self):
            return Listening

    async def listen(folder):
        async with household(folder, START_MS, plugins={"listening": Plugin()}) as site:
            site.home.set_state("light.lamp", "on")
            site.home.press_keypad(8)
            await until(lambda: site.device.listeners)
            site.device.send_event("esphome.ring")
            async with connect(BrokerSettings(url=site.broker.url)) as link:
                await link.publish("news", b"")
            await until(lambda: heard.keys() == EVENTS.keys())

    with tempfile.TemporaryDirectory() as folder:
        anyio.run(listen, Path(folder))
    for name, payload in heard.items():
        name = name.rstrip("#")
        yield name
        yield from (f"{name} {field}" for field in payload)
        yield from (f"{name} sender.{field}" for field in payload.get("sender", ()))
