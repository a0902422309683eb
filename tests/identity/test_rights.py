import pytest

from onceward import ConfigError
from onceward.offline.backup import back_up
from onceward.offline.restore import restore
from tests.identity.house import PHONE
from tests.support.waiting import until

pytestmark = pytest.mark.anyio

LOCK, LAMP = "lock.node_2", "light.lamp"


async def grant(house, person, entity_id, status=200, **terms):
    return await house.post(f"/people/{person}/device-grants", status, entity_id=entity_id, **terms)


async def own_jobs(house, person):
    """A function that sends a power job under the person's own credential."""
    token = (await house.post(f"/people/{person}/credentials"))["token"]
    sent = []

    async def send(entity_id):
        sent.append(entity_id)
        job = {
            "job_id": f"job-{len(sent)}",
            "capability": "device.power.set.v1",
            "target": f"home/{entity_id}",
            "arguments": {"value": True},
        }
        return (await house.site.connect(token).post("/v1/jobs", json=job)).json()

    return send


async def test_deny_is_the_default_every_check_is_logged_and_nothing_is_operated(house):
    cousin, other = await house.add("Maya"), await house.add("Zoë")
    await grant(house, cousin, LOCK)
    cases = [
        (cousin, LOCK, {"via": "door-panel"}, "granted"),
        (cousin, " Lock.Node_2", {"permission": "operate"}, "granted"),
        (cousin, LAMP, {}, "no_grant"),
        (cousin, "lock.elsewhere", {}, "no_grant"),
        (cousin, LOCK, {"permission": "configure"}, "no_grant"),
        (other, LOCK, {}, "no_grant"),
        (99, LOCK, {}, "unknown_person"),
        ("None", LOCK, {}, "unknown_person"),
        ("9" * 5000, LOCK, {}, "unknown_person"),
        ("", "", {}, "unknown_person"),
        (cousin, f"{LOCK},{LAMP}", {}, "invalid_request"),
    ]
    for person, entity_id, more, reason in cases:
        assert await house.may(person, entity_id, **more) == reason
    events = (await house.get("/device-access/events"))["events"][::-1]
    assert [each["reason"] for each in events] == [case[3] for case in cases]
    first = events[0]
    assert (first["allowed"], first["name"], first["via"]) == (True, "Maya", "door-panel")
    assert len((await house.get("/device-access/events", limit=2))["events"]) == 2
    assert house.home.calls == []


async def test_a_question_that_is_refused_still_reads_as_not_allowed(house):
    person = await house.add("Maya")
    await grant(house, person, LOCK)
    query = {"person_id": person, "entity_id": LOCK}
    misspelt = await house.get("/device-access", 400, **query, permit="configure")
    no_token = await house.site.anonymous.get("/identity/device-access", params=query)
    assert (misspelt["allowed"], no_token.json()["allowed"]) == (False, False)


async def test_the_console_and_the_timeline_put_a_right_in_words(house):
    person = await house.add("Maya")
    await grant(house, person, LAMP, permission="light.turn_on")
    assert await house.may(person, LAMP, permission="light.turn_on") == "granted"
    assert "Has the right “light.turn_on”" in (await house.site.admin.get("/grants")).text
    timeline = (await house.site.admin.get("/v1/timeline")).text
    assert "Maya has the right “light.turn_on” on Lamp." in timeline


async def test_a_check_that_cannot_be_logged_is_denied(house):
    cousin = await house.add("Maya")
    await grant(house, cousin, LOCK)

    def fill_disk(tx):
        tx.execute(f"PRAGMA max_page_count = {tx.value('PRAGMA page_count')}")

    await house.host.write(fill_disk)
    reasons = [await house.may(cousin, LOCK, via="x" * 255) for _ in range(20)]
    await house.host.write(lambda tx: tx.execute("PRAGMA max_page_count = 1000000"))
    assert reasons[-1] == "not_logged"
    assert len((await house.get("/device-access/events"))["events"]) == reasons.count("granted")


async def test_denials_cannot_push_allowed_checks_out_of_the_log(house):
    await house.reload("keep_access_events = 10")
    cousin = await house.add("Maya")
    await grant(house, cousin, LOCK)
    for entity_id in [LOCK] + [LAMP] * 15:
        await house.may(cousin, entity_id)
    events = (await house.get("/device-access/events"))["events"]
    assert [each["allowed"] for each in events] == [False] * 10 + [True]


@pytest.mark.parametrize("entity_id", [LOCK, "lock.not_in_the_registry"])
async def test_a_right_holds_from_its_start_and_lapses_on_the_instant(house, entity_id):
    cousin = await house.add("Maya")
    terms = {"starts_at": "2027-01-15 13:00", "expires_at": "2027-01-15T13:00:00Z"}
    right = await grant(house, cousin, entity_id, **terms)
    assert (right["state"], right["expires_at"]) == ("not_started", "2027-01-15T14:00:00+01:00")
    assert bool(right["warning"]) is (entity_id != LOCK)
    assert await house.may(cousin, entity_id) == "not_started"
    house.now_ms += 2 * 3_600_000 - 1
    assert await house.may(cousin, entity_id) == "granted"
    house.wait(minutes=-30)
    assert await house.may(cousin, entity_id) == "clock_in_doubt"
    house.now_ms += 30 * 60_000 + 1
    assert await house.may(cousin, entity_id) == "expired"
    house.wait(minutes=-30)
    assert await house.may(cousin, entity_id) == "expired"


async def test_granting_again_replaces_the_terms_and_revoking_ends_them(house):
    cousin, other = await house.add("Maya"), await house.add("Zoë")
    first = await grant(house, cousin, LOCK)
    await grant(house, cousin, LOCK, expires_at="2027-01-01", note="shortened")
    assert await house.may(cousin, LOCK) == "expired"
    await grant(house, cousin, LOCK)
    assert [each["id"] for each in (await house.person(cousin))["device_grants"]] == [first["id"]]
    await house.delete(f"/people/{other}/device-grants/{first['id']}", 404)
    await house.delete(f"/people/{cousin}/device-grants/{first['id']}")
    assert await house.may(cousin, LOCK) == "no_grant"
    for bad in ({"expires_at": "soon"}, {"starts_at": "2027-02-02", "expires_at": "2027-02-01"}):
        await grant(house, cousin, LOCK, 400, **bad)
    for entity_id in ("all", "lock.*", "nowhere/lock.door", "home/@mqtt"):
        await grant(house, cousin, entity_id, 400)


async def test_a_job_under_ones_own_credential_runs_on_the_grant_that_is_reported(house):
    cousin = await house.add("Maya")
    send = await own_jobs(house, cousin)
    assert (await send(LAMP))["failure_code"] == "CAPABILITY_DENIED"
    await grant(house, cousin, LAMP, expires_at="2027-01-15 13:00")
    await grant(house, cousin, LOCK)
    await grant(house, cousin, "switch.plug", permission="view")
    answer = await house.get("/device-access", person_id=cousin, entity_id=LAMP)
    receipt = await send(LAMP)
    assert receipt["stage"] == "provider-accepted"
    assert receipt["grant"] == f"person:{cousin}:{answer['grant_id']}"

    assert await house.may(cousin, "switch.plug", permission="view") == "granted"
    assert await house.may(cousin, "switch.plug") == "no_grant"
    house.wait(hours=1)
    codes = [(await send(each))["failure_code"] for each in (LAMP, LOCK, "switch.plug")]
    assert codes == ["GRANT_ENDED", "CAPABILITY_DENIED", "CAPABILITY_DENIED"]

    (credential,) = (await house.person(cousin))["credentials"]
    await house.delete(f"/people/{await house.add('Zoë')}/credentials/{credential['id']}", 404)
    await house.delete(f"/people/{cousin}/credentials/{credential['id']}")
    assert "stage" not in await send(LAMP)
    assert house.home.count() == 1


async def test_existing_rights_follow_what_the_owner_lists_for_a_permission(house):
    cousin = await house.add("Maya")
    send = await own_jobs(house, cousin)
    await grant(house, cousin, LAMP)
    await grant(house, cousin, "switch.plug", permission="switch")
    await house.reload('permissions = { operate = [], switch = ["device.power.set.v1"] }')
    assert (await send(LAMP))["failure_code"] == "CAPABILITY_DENIED"
    assert (await send("switch.plug"))["stage"] == "provider-accepted"
    assert (await house.may(cousin, LAMP), await house.may(cousin, "switch.plug")) == (
        "granted",
        "no_grant",
    )
    for capability, complaint in (("no.such.v1", "no plugin"), ("mqtt.publish.v1", "exact values")):
        with pytest.raises(ConfigError, match=complaint):
            await house.reload(f'permissions.operate = ["{capability}"]')


async def test_a_right_stays_with_its_device_and_not_with_the_name(house):
    cousin = await house.add("Maya")
    await grant(house, cousin, LAMP)
    house.home.rename(LAMP, "light.moved")
    await until(lambda: LAMP not in house.provider.targets)
    assert await house.may(cousin, LAMP) == "device_missing"
    house.home.add(LAMP)
    await until(
        lambda: all(getattr(house.provider.find(n), "id", 0) for n in (LAMP, "light.moved"))
    )
    assert await house.may(cousin, LAMP) == "device_replaced"
    assert await house.may(cousin, "light.moved") == "granted"


async def test_after_a_restore_rights_wait_for_the_owner_and_no_id_returns(closed):
    data, backup = closed.folder / "data", closed.folder / "backup"
    async with closed.open() as house:
        cousin = await house.add("Maya", PHONE, photo_id=await house.upload())
        await grant(house, cousin, LOCK)
        await grant(house, cousin, "lock.not_in_the_registry", permission="unlock")
        back_up(data, backup)
        given = [await house.add("Zoë")]
    for _ in range(2):
        house.wait(hours=1)
        restore(backup, data, house.now_ms)
        async with closed.open():
            assert await house.may(cousin, LOCK) == "suspended"
            assert (
                await house.may(cousin, "lock.not_in_the_registry", permission="unlock")
                == "suspended"
            )
            given.append(await house.add("Linus"))
            await house.host.ask("restore.confirm", object)
            assert await house.may(cousin, LOCK) == "granted"
            assert (await house.person(cousin))["has_photo"]
    assert len(set(given)) == 3


async def test_a_right_that_asks_gives_no_plain_yes_and_one_job_for_each_yes(house):
    person = await house.add("Maya")
    assert (await grant(house, person, LAMP, ask=True))["ask"]
    send, consents = await own_jobs(house, person), house.site.host.consents
    assert (await house.may(person, LAMP), await consents.all()) == ("consent_required", [])
    asked = (await send(LAMP))["consent"]
    assert "Maya asks to switch " in (await house.site.admin.get("/")).text
    await consents.decide(asked, allow=True, by="api:admin")
    assert await house.may(person, LAMP) == "consent_required", "a check would not spend the yes"
    assert [(await send(LAMP))["failure_code"] for _ in range(2)] == [None, "CONSENT_REQUIRED"]
    assert len(house.home.calls) == 1
