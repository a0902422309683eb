"""The shipped examples, trackers and feeds, against real Home Assistant and Mosquitto."""

import json
import logging
import time
from contextlib import asynccontextmanager
from datetime import datetime

import anyio.to_thread
import pytest
import websockets
from playwright.async_api import expect

from onceward_adapters.mqtt import BrokerSettings, connect
from tests.identity.house import House, write_config
from tests.support.browser import browser  # noqa: F401
from tests.support.waiting import until
from tests.support.web import ADMIN_TOKEN

pytestmark = [pytest.mark.anyio, pytest.mark.interop]


class RealHouse(House):
    """Home Assistant calls the gateway, which shares this loop, so its API is used in a thread."""

    def configure(self):
        (self.folder / "ha.token").write_text(self.home.plain_token)
        adapters = (
            f'[adapters.home]\ntype = "homeassistant"\nurl = "{self.home.url}"\n'
            f'token_file = "ha.token"\n'
            f'[adapters.broker]\ntype = "mqtt"\nurl = "{self.home.broker_url}"'
        )
        settings = 'mqtt_adapter = "broker"\ntrusted_platforms = ["mqtt"]'
        self.config = write_config(self.folder, adapters, settings, "127.0.0.1:8470")
        self.now_ms = int(time.time()) * 1000

    async def ask(self, path, **body):
        reply = await anyio.to_thread.run_sync(lambda: self.home.api.post(path, json=body))
        return reply.json() if reply.is_success else None

    async def say_register(self, name):
        answer = await self.ask("/intent/handle", name="RegisterPerson", data={"name": name})
        return answer["speech"]["plain"]["speech"]

    async def unlocks_after(self, person_id):
        await self.ask("/services/script/onceward_open_door", person_id=person_id)
        return int(self.home.state("counter.unlocks"))

    async def track(self, name, state="home", **more):
        entity_id = f"device_tracker.{name}"
        if entity_id not in self.provider.targets:
            tracker = {"name": name, "unique_id": name, "state_topic": f"lab/{name}"}
            tracker |= {"source_type": "bluetooth_le", "json_attributes_topic": f"lab/{name}/more"}
            await self.publish(f"homeassistant/device_tracker/{name}/config", tracker | more)
        await self.link.publish(f"lab/{name}", state.encode(), retain=True)

        def heard():
            target = self.provider.targets.get(entity_id)
            seen = target and target.id and self.provider.observation(target)
            return seen and seen.state == state

        await until(heard)

    async def publish(self, topic, message, retain=True):
        await self.link.publish(topic, json.dumps(message).encode(), retain=retain)

    @asynccontextmanager
    async def open(self):
        async with super().open(), connect(BrokerSettings(url=self.home.broker_url)) as self.link:
            token = await self.site.token("kiosk", "homeassistant")
            secrets = self.home.folder / "config/secrets.yaml"
            secrets.write_text(f"onceward_authorization: Bearer {token}\n")
            assert await self.ask("/services/rest_command/reload") is not None
            yield self


async def test_register_me_as_a_name_runs_through_an_intent(tmp_path, lab):
    async with RealHouse(tmp_path, lab).open() as house:
        # A state can be forged under a trusted name, but it has no platform.
        await house.ask("/states/device_tracker.pble_forged", state="home")
        await until(lambda: "device_tracker.pble_forged" in house.provider.targets)
        assert "cannot see your phone" in await house.say_register("Linus")
        await house.track("pble_private")
        assert await house.say_register("Linus") == "Welcome, Linus. You are registered."
        assert "already registered" in await house.say_register("Zoë")
        await house.post("/people/1", nickname="Bibi")
        await house.track("pble_work")
        assert await house.say_register("bibi") == "Thank you, Linus. I have added this device."

        await house.track("pble_one")
        await house.track("pble_two")
        assert "more than one" in await house.say_register("Zoë")
        await house.track("pble_two", "not_home")
        awkward = 'Zoë "Z" {{ 1 + 1 }}", "no_device": true'
        assert awkward in await house.say_register(awkward)
        people = (await house.get("/people"))["people"]
        assert [(each["name"], len(each["identifiers"])) for each in people] == [
            ("Linus", 2),
            (awkward, 1),
        ]
    assert "did not answer" in await house.say_register("Maya")


async def test_a_trackers_identity_key_is_never_stored_logged_or_shown(tmp_path, lab, caplog):
    caplog.set_level(logging.DEBUG, "onceward")
    key = "9fe4b7c1a05d4e2f8b3c6d7e1f2a3b4c"
    # Private BLE Device needs a radio. This puts the key in the same three places as it does.
    device = {"identifiers": [key], "name": f"Private BLE Device {key[:6]}"}
    keyed = "device_tracker.pble_keyed"
    async with RealHouse(tmp_path, lab).open() as house:
        await house.track("pble_keyed", unique_id=key, device=device, default_entity_id=keyed)
        await house.track("pble_other")
        assert key[:6] in lab.api.get(f"/states/{keyed}").text
        shown = [await house.post("/register", 409, name="Zoë")]
        assert keyed in str(shown)
        shown.append(await house.post("/register", name="Zoë", entity_id=keyed))
        shown += [await house.get(path) for path in ("/people", "/presence", "/visits")]
        assert key[:6] not in f"{shown} {caplog.text}"
        assert key[:6].encode() not in house.stored_bytes()


async def test_the_door_opens_for_a_valid_grant_and_for_nothing_else(tmp_path, lab):
    async with RealHouse(tmp_path, lab).open() as house:
        cousin, other = await house.add("Maya"), await house.add("Linus")
        assert await house.unlocks_after(cousin) == 0
        path, terms = f"/people/{cousin}/device-grants", {"entity_id": "lock.front_door"}
        rendered = await anyio.to_thread.run_sync(
            lambda: lab.api.post("/template", json={"template": "{{ now() + timedelta(days=2) }}"})
        )
        await house.post(path, **terms, expires_at=rendered.text)
        assert await house.unlocks_after(cousin) == 1
        assert await house.unlocks_after(other) == 1
        assert await house.unlocks_after(f"{cousin}&via=x#") == 1
        house.wait(hours=49)
        assert await house.unlocks_after(cousin) == 1
        events = (await house.get("/device-access/events"))["events"][::-1]
        assert [each["reason"] for each in events] == [
            "no_grant",
            "granted",
            "no_grant",
            "unknown_person",
            "expired",
        ]

        await house.post(path, **terms)
        assert await house.unlocks_after(cousin) == 2
        (credential,) = house.site.web.credentials.all()
        await house.host.write(
            lambda tx: house.site.web.credentials.revoke(tx, credential.id, by="test")
        )
        assert await house.unlocks_after(cousin) == 2
    assert await house.unlocks_after(cousin) == 2


async def test_the_rights_table_follows_a_lamp_through_a_rename(tmp_path, lab, browser):  # noqa: F811
    async with RealHouse(tmp_path, lab).open() as house:

        async def announce(unique_id, title, entity_id):
            lamp = {"name": title, "unique_id": unique_id, "command_topic": f"lab/{unique_id}"}
            topic = f"homeassistant/light/{unique_id}/config"
            await house.publish(topic, lamp | {"default_entity_id": entity_id})
            await until(lambda: getattr(house.provider.targets.get(entity_id), "id", None))

        await announce("first", "Reading lamp", "light.corner")
        maya = await house.add("Maya")
        await house.post(f"/people/{maya}/device-grants", entity_id="light.corner")
        page = await browser.sign_in(f"{house.site.url}/identity/admin.html#token={ADMIN_TOKEN}")
        await page.get_by_role("button", name="Maya").click()
        rows = page.locator("#rights tbody tr")
        await expect(rows).to_contain_text(["light.corner"])

        async with websockets.connect(f"ws{lab.url[4:]}/api/websocket", proxy=None) as socket:
            token = lab.api.headers["Authorization"].removeprefix("Bearer ")
            rename = {"id": 1, "type": "config/entity_registry/update", "entity_id": "light.corner"}
            await socket.recv()
            for message in (
                {"type": "auth", "access_token": token},
                rename | {"new_entity_id": "light.sofa"},
            ):
                await socket.send(json.dumps(message))
                await socket.recv()
        await until(lambda: "light.corner" not in house.provider.targets)
        await announce("second", "Heat lamp", "light.corner")
        await expect(rows).to_contain_text(["Reading lamplight.sofa"], timeout=30_000)

        await page.reload()
        await page.get_by_role("button", name="Maya").click()
        await page.locator("#grant select").select_option("light.sofa")
        end = datetime.fromtimestamp(house.now_ms / 1000 + 7200, house.host.time_zone)
        await page.get_by_label("Until").fill(f"{end:%Y-%m-%dT%H:%M}")
        await page.get_by_role("button", name="Grant", exact=True).click()
        await expect(rows).to_have_count(1)
        await expect(rows).to_contain_text([f"{end:%Y-%m-%d %H:%M}"])
        assert await house.may(maya, "light.sofa") == "granted"
        assert await house.may(maya, "light.corner") != "granted"
        house.wait(hours=3)
        await expect(rows.locator(".badge")).to_have_text(["Expired"], timeout=30_000)
        assert await house.may(maya, "light.sofa") == "expired"


async def test_presence_follows_events_and_a_restart_invents_no_departure(tmp_path, lab, browser):  # noqa: F811
    async with RealHouse(tmp_path, lab).open() as house:
        await house.track("pble_resident")
        chosen = {"name": "Zoë", "entity_id": "device_tracker.pble_resident"}
        zoe, oma = (await house.post("/register", **chosen))["id"], await house.add("Oma")
        await house.publish("lab/pble_resident/more", {"area_id": "kitchen"})
        await house.publish("smarthome/weather/current", {"temperature": 7})

        async def shown():
            room = (await house.person(zoe, "/presence"))["room"]
            return (room, (await house.get("/weather"))["temperature"]) == ("kitchen", 7)

        await until(shown)
        event = {"after": {"label": "person", "sub_label": ["oma", 0.9]}}
        await house.publish("frigate/events", event, retain=False)
        await until(lambda: house.is_home(oma))

        link = f"{house.site.url}/identity/%s.html#token={ADMIN_TOKEN}"
        badges = [
            (await browser.sign_in(link % name)).locator(row, has_text="Zoë").locator(".badge")
            for name, row in (("dashboard", ".tile"), ("admin", "#everyone tr"))
        ]

        async def pages_show(text):
            for badge in badges:
                await expect(badge).to_have_text(text, timeout=30_000)

        await pages_show("Home")
        async with lab.home_assistant_stopped():
            await until(lambda: not house.provider.ready)
            house.wait(hours=2)
            assert await house.is_home(zoe) is None
            assert [each[2] for each in await house.visits()] == [None, None]
            await pages_show("Unknown")
        await until(lambda: house.is_home(zoe), 90)
        await house.track("pble_resident", "not_home")
        await pages_show("Away")
        house.wait(minutes=15)
        (visit,) = (await house.get(f"/people/{zoe}/visits"))["visits"]
        assert (visit["close_reason"], visit["duration_seconds"]) == ("departed", 7200)
