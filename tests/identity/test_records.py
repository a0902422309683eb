"""Chores, pruning, erasure, and who may call what."""

import logging
import re

import pytest

from onceward import ConfigError
from tests.identity.house import PHONE, PNG, TAG
from tests.support.processes import onceward

pytestmark = pytest.mark.anyio

PANEL = """
    POST /register/photo, POST /register, POST /register/guest, GET /resolve, GET /presence,
    POST /presence/manual, GET /weather, GET /people/{person_id}/photo, GET /device-access,
    GET /chore-assignments, GET /people/{person_id}/chore-assignments, GET /register/preview
"""


async def test_chores_are_read_off_presence_and_by_type(house):
    zoe, linus = await house.add("Zoë"), await house.add("Linus")
    path = f"/people/{zoe}/chore-assignments"
    await house.post(path, chore_types=["laundry"])
    await house.post(path, chore_types=["trash", " Dishes", "dishes", ""])
    await house.post(f"/people/{linus}/chore-assignments", chore_types=["dishes"])
    assert (await house.get(path))["chore_types"] == ["dishes", "trash"]
    assert (await house.person(zoe, "/presence"))["chore_assignments"] == ["dishes", "trash"]
    owing = (await house.get("/chore-assignments"))["assignments"]
    assert {chore: [each["speak_name"] for each in who] for chore, who in owing.items()} == {
        "dishes": ["Linus", "Zoë"],
        "trash": ["Zoë"],
    }
    assert "Litter" in (await house.post(path, 400, chore_types=["bins", " LITTER "]))["message"]
    assert (await house.get(path))["chore_types"] == ["dishes", "trash"]


async def test_a_chore_setting_that_is_omitted_or_null_is_unchanged(house):
    person = await house.add("Maya")
    for body, expected in (
        ({"chore_exempt": True, "chore_reminder_style": "gentle"}, (True, "gentle")),
        ({"chore_exempt": None, "chore_reminder_style": None}, (True, "gentle")),
        ({"chore_exempt": False}, (False, "gentle")),
        ({"chore_reminder_style": ""}, (False, None)),
    ):
        await house.post(f"/people/{person}/chore-settings", **body)
        shown = await house.person(person, "/presence")
        assert (shown["chore_exempt"], shown["chore_reminder_style"]) == expected


async def test_the_filter_only_selects_and_exactly_the_approved_ids_are_deleted(house):
    await house.add("Resident", TAG)
    never, once = await house.add("Never"), await house.add("Once", PHONE)
    await house.add("Unticked")
    await house.track(PHONE, "not_home")
    house.wait(hours=48)
    await house.add("New")
    found = (await house.get("/prune/candidates", last_visit_before="2027-01-16"))["candidates"]
    assert [(each["name"], each["last_visit_is_estimated"]) for each in found] == [
        ("Never", True),
        ("Once", False),
        ("Unticked", True),
    ]
    assert len(await house.names()) == 5
    await house.get("/prune/candidates", 400)
    await house.post("/people/prune", 400, last_visit_before="2027-01-16")
    assert (await house.post("/people/prune", person_ids=[]))["deleted"] == []
    await house.track(PHONE, "home")
    pruned = await house.post("/people/prune", person_ids=[never, str(once), never, 99])
    assert (pruned["deleted"], pruned["not_found"]) == ([never, once], [99])
    assert await house.names() == ["New", "Resident", "Unticked"]


async def test_a_deleted_person_leaves_no_trace_in_the_files_and_the_audit_verifies(house, caplog):
    caplog.set_level(logging.DEBUG, "onceward")
    tracker = "device_tracker.pble_quillon"
    await house.upload(PNG + b"quillon at a refused registration")
    person = await house.add(
        "Quillon First", tracker, photo_id=await house.upload(PNG + b"quillon")
    )
    path = f"/people/{person}"
    await house.post(path, name="Quillon", nickname="Quillonette", note="About Quillon")
    await house.post(f"{path}/chore-settings", chore_reminder_style="Please, Quillon")
    await house.post(f"{path}/device-grants", entity_id="light.lamp", note="For Quillon")
    token = (await house.post(f"{path}/credentials", note="Quillon's phone"))["token"]
    await house.may(person, "light.lamp", via="quillon-door")
    assert len(await house.visits()) == 1
    ids = [f"person:{person}", "person:99"]
    assert await house.host.ask("identity.names", dict, ids=ids) == {ids[0]: "Quillon"}
    assert b"Quillon" in house.stored_bytes()

    await house.delete(path)
    assert b"quillon" not in house.stored_bytes().lower()
    assert "quillon" not in caplog.text.lower()
    assert (await house.visits(), await house.host.ask("identity.names", dict)) == ([], {})
    assert await house.may(person, "light.lamp") == "unknown_person"
    assert (await house.site.connect(token).get("/v1/jobs/any")).status_code == 401
    event = (await house.get("/device-access/events"))["events"][-1]
    assert (event["allowed"], event["person_id"], event["name"]) == (True, person, None)
    await house.delete(path, 404)
    assert (await house.post("/register", name="Zoë"))["id"] == person + 1

    export = house.folder / "audit.jsonl"
    for verb in ("export", "verify"):
        done = onceward("audit", verb, export, "-c", house.config)
        assert done.returncode == 0, done.stderr
    assert "person.deleted" in export.read_text()


async def served_routes(house):
    paths = (await house.site.admin.get("/openapi.json")).json()["paths"]
    return {
        f"{method.upper()} {path.removeprefix('/identity')}"
        for path, methods in paths.items()
        for method in methods
        if path.startswith("/identity/")
    }


async def test_every_route_of_the_original_service_is_served(house, shared):
    table = (shared / "spec/identity.txt").read_text().partition("| Endpoint |")[2]
    # The text has lost its <id> placeholders.
    original = set(re.findall(r"`((?:GET|POST|DELETE) /[^`?]*)", table))
    assert len(original) == 25
    assert original <= {re.sub(r"\{\w+\}", "", each) for each in await served_routes(house)}


async def test_a_kiosk_cannot_delete_grant_or_read_history_and_other_roles_get_nothing(house):
    routes = await served_routes(house)
    for role, expected in (
        ("kiosk", {each.strip() for each in PANEL.split(",")}),
        ("viewer", set()),
        ("caller", set()),
        (None, set()),
    ):
        client = await house.site.client(role) if role else house.site.anonymous
        opened = set()
        for route in routes:
            method, path = route.split()
            path = path.format(person_id=1, identifier_id=1, grant_id=1, credential_id="a")
            if (await client.request(method, f"/identity{path}")).status_code not in (401, 403):
                opened.add(route)
        assert opened == expected, role


async def test_a_token_in_the_query_opens_nothing_and_cors_is_for_listed_origins(house):
    token = await house.site.token("kiosk")
    anonymous = house.site.anonymous
    assert (await anonymous.get("/identity/presence", params={"token": token})).status_code == 401
    await house.reload('cors_origins = ["http://panel.test:8098"]')
    for origin, listed in (("http://panel.test:8098", True), ("http://other.test", False)):
        asking = {"Origin": origin, "Access-Control-Request-Method": "GET"}
        for reply in (
            await anonymous.options("/identity/presence", headers=asking),
            await house.site.connect(token).get("/identity/presence", headers={"Origin": origin}),
        ):
            assert reply.headers.get("access-control-allow-origin") == (origin if listed else None)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ('trusted_entity_prefixes = [""]', "device_tracker.pble_"),
        ('trusted_entity_prefixes = ["device_tracker.pble_*"]', r"no \*"),
        ('cors_origins = ["*"]', "http://panel.local"),
        ('mqtt_adapter = "home"', 'type = "mqtt"'),
    ],
)
async def test_a_mistaken_setting_is_named_with_its_fix(closed, line, advice):
    closed.configure(line)
    with pytest.raises(ConfigError, match=f"{line.split()[0]}.*{advice}"):
        async with closed.open():
            pass
