"""Scripts against real Home Assistant, Z-Wave JS and Mosquitto, from a real gateway process."""

import json
import re
import textwrap
from contextlib import asynccontextmanager

import anyio
import httpx
import pytest
import websockets

from onceward_adapters.mqtt import BrokerSettings, connect
from tests.scripts.owner import (
    CODE,
    CODES,
    EXAMPLE,
    LAMP,
    Owner,
    configure,
    opened,
    publish,
    sequence,
    set_code,
    stored_bytes,
)
from tests.scripts.spellings import SPELLINGS
from tests.support.browser import browser
from tests.support.processes import GatewayProcess, onceward
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

ACCEPTED = "provider-accepted"
LISTEN = "127.0.0.1:8470"  # As in the example package.


def client(url, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx.AsyncClient(base_url=url, headers=headers, trust_env=False, timeout=60)


@pytest.fixture
def table(tmp_path, lab):
    (tmp_path / "ha.token").write_text(lab.token)
    return f'[adapters.home]\ntype = "homeassistant"\nurl = "{lab.url}"\ntoken_file = "ha.token"'


@pytest.fixture
async def nearby(tmp_path, table):
    """A gateway in this process, which starts sooner."""
    async with opened(configure(tmp_path, table)) as owner:
        yield owner


@pytest.fixture
async def owner(tmp_path, table):
    with GatewayProcess(configure(tmp_path, table, listen=LISTEN)) as gateway:
        async with client(f"http://{LISTEN}", ADMIN_TOKEN) as admin:

            async def ready():
                return (await admin.get("/readyz")).is_success

            await until(ready)
            owner = Owner(tmp_path, admin)
            owner.gateway = gateway
            yield owner


@asynccontextmanager
async def home_assistant_socket(lab):
    async with websockets.connect(f"ws{lab.url[4:]}/api/websocket") as socket:
        await socket.recv()
        await socket.send(json.dumps({"type": "auth", "access_token": lab.token}))
        await socket.recv()
        yield socket


@asynccontextmanager
async def effects(lab, *actions):
    """Afterwards, the list holds the data of each such call that Home Assistant took."""
    calls = []
    async with home_assistant_socket(lab) as socket:
        subscribe = {"id": 1, "type": "subscribe_events", "event_type": "call_service"}
        await socket.send(json.dumps(subscribe))
        await socket.recv()
        yield calls
        await socket.send(json.dumps({"id": 2, "type": "ping"}))
        while (message := json.loads(await socket.recv()))["type"] != "pong":
            call = message["event"]["data"]
            if f"{call['domain']}.{call['service']}" in actions:
                calls.append(
                    {"action": f"{call['domain']}.{call['service']}"} | call["service_data"]
                )


def write_scripts(lab, **scripts):
    """Replace these tests' own scripts in Home Assistant."""
    entries = (f"  {name}:\n{textwrap.indent(text, '    ')}\n" for name, text in scripts.items())
    text = "script:\n" + ("".join(entries) or "  {}\n")
    (lab.folder / "config/packages/written.yaml").write_text(text)
    lab.call("script.reload")


def set_helper(lab, value):
    lab.call("input_text.set_value", entity_id="input_text.guest_code", value=value)


def code_in(lab, slot):
    path = "/services/zwave_js/get_lock_usercode?return_response"
    answer = lab.api.post(path, json={"entity_id": "lock.node_2"}).json()
    return answer["service_response"]["lock.node_2"][str(slot)]["usercode"]


async def test_the_example_sets_a_code_and_nothing_unapproved_causes_a_call(owner, lab):
    text = EXAMPLE + f"  - {LAMP}\n"
    set_helper(lab, CODE)
    await owner.approve(text, CODES)
    assert await owner.result("first") == ACCEPTED
    await until(lambda: code_in(lab, 3) == CODE)
    (read,) = (await owner.admin.get("/v1/scripts/it/read-back")).json()
    assert read["observed"] == "match"

    async with effects(lab, "zwave_js.set_lock_usercode", "light.turn_on") as calls:
        assert await owner.result("first") == ACCEPTED
        body = {"run_id": "data", "usercode": "720416"}
        assert (await owner.admin.post("/v1/scripts/it/runs", json=body)).status_code == 400
        for unlisted in ("8152630022", "49381"):
            set_helper(lab, unlisted)
            assert await owner.result() == "ARGUMENT_DENIED"
        set_helper(lab, CODE)
        for edited in (
            text.replace("code_slot: 3", "code_slot: 4"),
            EXAMPLE.replace("sequence:\n", f"sequence:\n  - {LAMP}\n"),
        ):
            await owner.approve(text, CODES)
            owner.save(edited)
            assert await owner.result() == "SCRIPT_PAUSED"
        owner.save(sequence(set_code("0123", slot=5)))
        assert "quotes" in (await owner.try_approving()).json()["detail"]
        await owner.approve(sequence(set_code('"0123"', slot=5), set_code('"0000"', slot=6)))
        assert await owner.result() == ACCEPTED
    assert [(call["code_slot"], call["usercode"]) for call in calls] == [(5, "0123"), (6, "0000")]
    await until(lambda: (code_in(lab, 5), code_in(lab, 6)) == ("0123", "0000"))

    clear = "{action: zwave_js.clear_lock_usercode, target: {entity_id: lock.node_2}"
    await owner.approve(sequence(clear + ", data: {code_slot: 3}}"))
    assert await owner.result() == ACCEPTED
    await until(lambda: not code_in(lab, 3))

    assert "DEBUG" in owner.gateway.log.upper()
    kept = stored_bytes(owner.folder) + owner.gateway.log.encode()
    # Six digits turn up inside hashes by chance.
    kept = re.sub(rb"[0-9a-f]{24,}", b"", kept)
    assert not re.search(rb"049381|720416|8152630022", kept)


async def test_payloads_arrive_as_written_or_as_listed(owner, lab):
    async with connect(BrokerSettings(url=lab.broker_url)) as broker:
        await broker.subscribe("lab/#")
        steps = (
            publish("on", "lab/a") + "\n      encoding: utf-8\n      qos: '1'",
            publish("\"{{ {'state': 'ON', 'level': 1} }}\"", "lab/b"),
            publish("\"{{ '{{ 1 + 1 }' ~ '}' }}\"", "lab/c"),
        )
        allowed = {"1.payload": [{"state": "ON", "level": 1}], "2.payload": ["{{ 1 + 1 }}"]}
        await owner.approve(sequence(*steps), allowed)
        assert await owner.result() == ACCEPTED
        set_helper(lab, "0012")
        await owner.approve(None, {"0.payload": ["0012"]}, "script.announce")
        assert await owner.result(name="script.announce") == ACCEPTED
        with anyio.fail_after(30):
            messages = [await anext(aiter(broker)) for _ in range(4)]
    assert {message.topic: message.payload for message in messages} == {
        "lab/a": b"on",
        "lab/b": b'{"level":1,"state":"ON"}',
        "lab/c": b"{{ 1 + 1 }}",
        "lab/out": b"0012",
    }
    assert "quotes" in (await owner.show("script.unquoted"))["problem"]["detail"]


async def test_an_edit_in_home_assistant_pauses_unasked_and_a_plain_reload_does_not(owner, lab):
    async def paused():
        return "onceward_scripts_paused_approvals 1" in (await owner.admin.get("/metrics")).text

    await owner.approve(name="script.editable")
    lab.call("script.reload")
    assert await owner.result(name="script.editable") == ACCEPTED
    package = lab.folder / "config/packages/editable.yaml"
    package.write_text(package.read_text().replace("first", "second"))
    lab.call("script.reload")
    await until(paused, timeout_s=15)  # Sooner than the slow round would find it.


async def test_a_non_admin_presses_the_dashboard_button_twice_and_sees_a_refusal(owner, lab):
    created = onceward("tokens", "create", "guest-button", "-c", owner.gateway.config)
    secret = f"onceward_guest_code: Bearer {created.stdout.strip()}\n"
    (lab.folder / "config/secrets.yaml").write_text(secret)
    lab.call("rest_command.reload")
    await owner.approve(EXAMPLE, CODES, "guest_code", callers=["api:guest-button"])

    async with client(f"{lab.url}/api/services", lab.plain_token) as user:

        async def press(code):
            set_helper(lab, code)
            (await user.post("/script/onceward_guest_code")).raise_for_status()
            return lab.state("input_text.onceward_guest_code_result")

        direct = {"entity_id": "lock.node_2", "code_slot": 3, "usercode": "1111"}
        assert (await user.post("/zwave_js/set_lock_usercode", json=direct)).status_code == 401
        async with effects(lab, "zwave_js.set_lock_usercode") as calls:
            assert (await press(CODE)).startswith("Accepted at")
            assert (await press("720416")).startswith("Accepted at")
            assert (await press("111111")).startswith("Refused. The template 0.usercode")
            owner.gateway.stop()
            assert (await press(CODE)).startswith("The gateway did not answer")
    assert [call["usercode"] for call in calls] == [CODE, "720416"]
    async with home_assistant_socket(lab) as socket:
        await socket.send(json.dumps({"id": 1, "type": "persistent_notification/get"}))
        notices = json.loads(await socket.recv())["result"]
    assert "onceward_guest_code" in [each["notification_id"] for each in notices]


async def test_each_spelling_causes_what_home_assistant_itself_makes_of_it(nearby, lab):
    lock = nearby.host.find_target("home/lock.node_2").target
    lamp = nearby.host.find_target("home/light.lamp").target
    device = lab.api.post("/template", json={"template": "{{ device_id('lock.node_2') }}"}).text
    scripts = [script for script, _ in SPELLINGS] + [
        sequence(f"{{action: light.turn_on, target: {{entity_id: '{lamp.id}'}}}}"),
        sequence(
            f"{{device_id: '{device}', domain: zwave_js, type: clear_lock_usercode, "
            f"entity_id: '{lock.id}', code_slot: 7}}"
        ),
    ]
    write_scripts(lab, **{f"s{number}": script for number, script in enumerate(scripts)})
    actions = {"zwave_js.clear_lock_usercode"} | {c[0] for _, calls in SPELLINGS for c in calls}
    names = {lock.id: lock.name}

    async def caused(run):
        async with effects(lab, *actions) as calls:
            await run()
        seen = set()
        for call in calls:
            if call["action"] == "mqtt.publish":
                with anyio.fail_after(30):
                    message = await anext(aiter(broker))
                seen.add((message.topic, message.payload, int(call.get("qos", 0))))
                continue
            entities = call["entity_id"]
            for entity in [entities] if isinstance(entities, str) else entities:
                slot = int(call.get("code_slot", 0))
                seen.add((call["action"], names.get(entity, entity), slot, call.get("usercode")))
        return seen

    async def in_home_assistant():
        lab.call(name)

    async def in_the_gateway():
        await nearby.approve(name=name)
        assert await nearby.result(name=name) == ACCEPTED

    async with connect(BrokerSettings(url=lab.broker_url)) as broker:
        await broker.subscribe("lab/t")
        await broker.subscribe("12")
        for number, script in enumerate(scripts):
            name = f"script.s{number}"
            expected = await caused(in_home_assistant)
            assert expected, script
            assert await caused(in_the_gateway) == expected, script
    lab.call("mqtt.publish", topic="lab/t", payload="", retain=True)


async def test_a_brightness_arrives_as_a_percent_or_as_the_nearest_level(nearby, lab):
    step = "{action: light.turn_on, entity_id: light.dimmer, data: {%s}}"
    for data, allowed, level in (
        ("brightness_pct: 40", {}, 102),
        ("brightness_pct: '20'", {}, 51),
        ("brightness_pct: '{{ 30 * 2 }}'", {"0.brightness_pct": [60]}, 153),
        ("brightness: 255", {}, 255),
        ("brightness: 100", {}, 99),
    ):
        await nearby.approve(sequence(step % data), allowed)
        assert await nearby.result() == ACCEPTED
        assert float(lab.state("input_number.level")) == level


async def test_an_owner_follows_edits_in_home_assistant_in_the_console(nearby, lab, browser):
    async def after(**scripts):
        write_scripts(lab, **scripts)
        await page.reload()
        return await page.locator(".diff del, .diff ins").all_inner_texts()

    async def approve():
        await page.get_by_label("api:admin").check()
        await page.get_by_role("button", name="Approve").click()
        await page.get_by_text("Approved. Its callers can run it.").wait_for()

    async def warned():
        await page.goto(nearby.site.url)
        return await page.get_by_text("the script has been deleted or renamed").count()

    first, second = (sequence(LAMP, publish(word, "lab/night")) for word in ("one", "two"))
    write_scripts(lab, night=first)
    page = await browser.sign_in(await nearby.site.link(), phone=True)
    await page.goto(f"{nearby.site.url}/scripts/script.night")
    await approve()
    assert await after(night=first + "  - delay: 5") == ["+ delay (cannot be approved)"]
    await page.get_by_text("A run never waits between its steps.").wait_for()
    assert await page.get_by_role("button", name="Approve").count() == 0
    await browser.check_layout(page, "script-step-added")

    assert await after(night=second) == ["-   payload: (secret)", "+   payload: (secret)"]
    await page.locator("form").get_by_text("The payload of step 1 is not the one").wait_for()
    await browser.check_layout(page, "script-payload-changed")
    async with effects(lab, "mqtt.publish") as calls:
        assert await nearby.result(name="script.night") == "SCRIPT_PAUSED"
        await approve()
        assert await nearby.result(name="script.night") == ACCEPTED
    assert [call["payload"] for call in calls] == ["two"]

    await after()
    await page.get_by_text("has since been deleted or renamed").wait_for()
    await browser.check_layout(page, "script-deleted")
    await until(warned)


async def test_only_the_discovery_prefix_in_use_is_refused(nearby, lab):
    def set_prefix(prefix):
        (entry,) = lab.api.get("/config/config_entries/entry?domain=mqtt").json()
        flows = "/config/config_entries/options/flow"
        flow = lab.api.post(flows, json={"handler": entry["entry_id"]}).json()["flow_id"]
        done = lab.api.post(f"{flows}/{flow}", json={"discovery_prefix": prefix}).json()
        assert done["type"] == "create_entry"

    async def result(topic):
        await nearby.approve(sequence(publish("'{{ \"\" }}'", topic)), {"0.payload": [""]})
        return await nearby.result()

    async def refused():
        return "discovery prefix. Use" in (await nearby.run())["detail"]

    async with connect(BrokerSettings(url=lab.broker_url)) as broker:
        await broker.subscribe("house/#")
        for topic in ("house/hall/panel/config", "house/light/panel/config"):
            assert await result(topic) == ACCEPTED
            with anyio.fail_after(30):
                message = await anext(aiter(broker))
            assert (message.topic, message.payload) == (topic, b"")
    set_prefix("house")
    try:
        async with effects(lab, "mqtt.publish") as calls:
            await until(refused)
        assert calls == []
    finally:
        set_prefix("homeassistant")
