"""A whole gateway in this process, with a third party's plugin that sends whatever it is told."""

import itertools
import json
from contextlib import asynccontextmanager

from onceward import (
    Arguments,
    Binding,
    Capability,
    Operation,
    Request,
    Service,
    hookimpl,
    open_gateway,
)
from tests.support.waiting import until

POWER, CARELESS = "device.power.set.v1", "test.careless.v1"
KINDS = ("light", "switch", "cover", "lock", "select", "button", "script", "media_player")
DECLARED = (
    "light.turn_on",
    "light.explode",
    "switch.turn_on",
    "cover.set_cover_position",
    "select.select_option",
    "button.press",
    "media_player.join",
    "lock.unlock",
    "zwave_js.set_lock_usercode",
    "zwave_js.clear_lock_usercode",
    "zwave_js.invoke_cc_api",
    "zwave_js.set_lock_configuration",
    "mqtt.publish",
    "event.fire",
    "template.reload",
    "script.turn_on",
    "script.announce",
    "homeassistant.restart",
    "homeassistant.turn_on",
    "shell_command.run",
    "rest_command.gateway",
    "light.turn_on/../../homeassistant/stop",
)


class Order(Arguments, frozen=True):
    operation: str
    data: str
    code: str


class Careless:
    onceward_api = 1

    def __init__(self):
        self.heard = {"state_changed": [], "lock_event": []}

    @hookimpl
    def register_capabilities(self):
        kinds = (*KINDS, "mqtt", "events")
        secret = {"secret_fields": ("code",), "threats": "Anything that the adapter lets through."}
        return [
            Capability(id=CARELESS, summary="Anything.", arguments=Order, kinds=kinds, **secret)
        ]

    @hookimpl
    def register_bindings(self):
        def translate(order, _):
            code = {"usercode": order.code} if order.code else {}
            return Operation(order.operation, json.loads(order.data) | code)

        declared = {"adapter": "homeassistant", "operations": DECLARED}
        return [Binding(capability=CARELESS, translate=translate, **declared)]

    @hookimpl
    def register_service(self):
        heard = self.heard

        class Listener(Service):
            def __init__(self, host, settings):
                super().__init__(host, settings)
                for name, events in heard.items():
                    host.providers["home"].subscribe(name, dict, events.append)

        return Listener


class Gateway:
    def __init__(self, host, heard):
        self.host, self.heard = host, heard
        self.provider = host.providers["home"]
        self.read = self.provider.read
        self._source = host.add_source("test")
        self._ids = itertools.count()

    @property
    def detail(self):
        return next(part.detail for part in self.host.health().parts if part.name == "home")

    def seen(self, name):
        target = self.provider.find(name)
        return target and self.provider.observation(target)

    def power(self, target, value=True):
        return self._submit(POWER, target, {"value": value})

    def send(self, target, operation, data=None, code=""):
        order = {"operation": operation, "data": json.dumps(data or {}), "code": code}
        return self._submit(CARELESS, target, order)

    async def findings(self):
        found = await self.host.ask("findings", list, probe=True)
        return [each for each in found if each["subject"] == "home" and each["level"] != "ok"]

    def _submit(self, capability, target, arguments):
        job = {"job_id": f"test:{next(self._ids)}", "caller": "test:owner"}
        return self._source.submit(
            Request(**job, capability=capability, target=f"home/{target}", arguments=arguments)
        )


def configure(folder, url, token, granted=(), **settings):
    folder.mkdir(exist_ok=True)
    (folder / "ha.token").write_text(token + "\n")
    table = {"type": "homeassistant", "url": url, "token_file": "ha.token", **settings}
    lines = ['data_dir = "data"', "[plugins.careless]", "[adapters.home]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    for capability in (POWER, CARELESS) if granted else ():
        lines += ["[[grants]]", 'who = "test:owner"', f'capability = "{capability}"']
        lines.append(f"targets = {json.dumps([f'home/{name}' for name in granted])}")
    (folder / "gateway.toml").write_text("\n".join(lines))
    return folder / "gateway.toml"


@asynccontextmanager
async def gateway_for(folder, home, *granted, url=None, token=None, ready=True, **settings):
    config = configure(folder, url or home.url, token or home.token, granted, **settings)
    careless = Careless()
    async with open_gateway(config, plugins={"careless": careless}) as host:
        gateway = Gateway(host, careless.heard)
        if ready:
            await until(lambda: gateway.provider.ready)
        yield gateway


def verdict(receipt):
    return receipt.stage.value, receipt.failure_code


ACCEPTED = ("provider-accepted", None)
UNKNOWN = ("unknown", "PROVIDER_OUTCOME_UNKNOWN")


def refused(code):
    return "edge-rejected", code
