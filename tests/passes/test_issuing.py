from datetime import UTC, datetime

import anyio
import pytest

from onceward import ConfigError
from tests.console.test_settings import save
from tests.passes.household import HOUR_MS, LOCK, SET
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def ms(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() * 1000)


async def test_a_weekend_across_a_clock_change_ends_at_the_households_hour(household):
    household.offset_ms = ms("2031-03-27 12:00") - household.now_ms()
    async with household.running() as house:
        issued = await house.issue(starts_at="2031-03-28 18:00", ends_at="2031-03-30T11:00")
        assert issued["starts_at_ms"] == ms("2031-03-28 17:00")
        assert issued["ends_at_ms"] == ms("2031-03-30 09:00")
        assert issued["state"] == "upcoming"
        assert "Friday 28 March at 18:00 CET" in (await house.visit(issued)).json()["notice"]
        for time, fault in (("2031-03-30 02:30", "not exist"), ("2031-10-26 02:30", "twice")):
            assert fault in (await house.order(ends_at=time)).json()["detail"]


async def test_a_bad_order_is_refused_with_its_cause_and_leaves_nothing(house):
    house.home.add("switch.restart", category="config")
    house.home.add("switch.shell", platform="command_line")
    house.home.add("lock.shed", "locked", platform="zwave_js")
    await until(lambda: "lock.shed" in house.host.providers["home"].targets)
    for order, cause in [
        ({"targets": [LOCK]}, "never unlocks a door"),
        ({"targets": ["home/cover.blind"]}, "only these kinds"),
        ({"targets": ["home/switch.restart"]}, "restart or reset"),
        ({"targets": ["home/switch.shell"]}, "cannot hold home/switch.shell"),
        ({"targets": ["home/light.*"]}, "no target home/light.*"),
        ({"locks": ["home/lock.shed"]}, "no reserved slots"),
        ({"targets": [], "locks": []}, "Choose something"),
        ({"name": "  "}, "a name"),
        ({"name": "Ana\u202egnp"}, "control characters"),
        ({"name": "A" * 81}, "name"),
        ({"ends_at": "03/04/2031"}, "year-month-day"),
        ({"ends": -1}, "in the past"),
        ({"starts": 3, "ends": 2}, "after the start"),
        ({"ends": 24 * 401}, "400 days"),
        ({"code": "1234"}, "code"),
    ]:
        answer = await house.order(**order)
        assert (answer.status_code, cause in answer.json()["detail"]) == (400, True), answer.text
    assert (await house.admin.get("/v1/passes")).json()["passes"] == []


async def test_an_order_sent_twice_makes_one_pass_and_shows_its_code_once(house):
    answers, ends_at = [], house.at(2)

    async def send():
        answers.append(await house.order(request_id="booking-1", ends_at=ends_at))

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(send)
        tasks.start_soon(send)
    again, first = sorted(answers, key=lambda answer: answer.status_code)
    assert (first.status_code, again.status_code) == (201, 200)
    assert first.json()["link"] == again.json()["link"]
    assert (len(first.json()["code"]), again.json()["code"]) == (6, None)


async def test_an_extension_keeps_the_link_and_the_code(house):
    issued = await house.issue_and_set(ends=1)
    assert (await house.do(issued, "extension", ends_at=house.at(5))).status_code == 200
    house.offset_ms += 2 * HOUR_MS
    assert (await house.press(issued)).json()["stage"] == "provider-accepted"
    await house.looked_again()
    assert (house.home.lock.codes, house.home.count(SET)) == ({8: issued["code"]}, 1)


async def test_a_pass_that_is_over_cannot_be_extended(house):
    ended, revoked = await house.issue(ends=1), await house.issue(ends=9)
    await house.do(revoked, "revocation")
    house.offset_ms += 2 * HOUR_MS
    for issued in (ended, revoked):
        answer = await house.do(issued, "extension", ends_at=house.at(5))
        assert answer.json()["failure_code"] == "PASS_ENDED"


async def test_slots_are_never_overbooked_by_an_order_or_an_extension(house):
    early = await house.issue(starts=1, ends=3)
    await house.issue(starts=2, ends=9)
    late = await house.issue(starts_at=house.at(4), ends=6)
    refused = await house.order(starts=5, ends=7)
    assert refused.json()["failure_code"] == "NO_FREE_SLOT"
    assert "other passes need 2" in refused.json()["detail"]
    assert (await house.do(early, "extension", ends_at=house.at(5))).status_code == 422
    await house.do(late, "revocation")
    assert (await house.do(early, "extension", ends_at=house.at(5))).status_code == 200


async def test_the_link_is_built_on_public_url_and_warns_without_one(house):
    local = await house.issue(locks=[])
    assert "public_url" in local["warning"]
    assert await house.findings("gateway's own address")
    house.configure(http='public_url = "https://guests.example"')
    await house.host.ask("reload", object)
    public = await house.issue(locks=[])
    assert public["link"].startswith("https://guests.example/guest#")
    assert (public["warning"], public["code"]) == (None, None)
    assert not await house.findings("gateway's own address")


async def test_each_pass_holds_the_device_that_its_name_meant_when_it_was_made(house):
    first = await house.issue(locks=[])
    house.home.rename("light.lamp", "light.old")
    house.home.add("light.lamp")
    targets = house.host.providers["home"]
    await until(lambda: {"light.old", "light.lamp"} <= targets.targets.keys())
    second = await house.issue(locks=[])
    await until(lambda: house.press_is_accepted(first))
    await until(lambda: house.press_is_accepted(second))
    assert [call.entity_id for call in house.home.calls] == ["light.old", "light.lamp"]


async def test_erasing_waits_for_the_code_and_leaves_no_name_on_disk(house):
    issued = await house.issue_and_set("Wilhelmina")
    path = f"/v1/passes/{issued['id']}"
    assert (await house.admin.delete(path)).status_code == 409
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    assert (await house.admin.delete(path)).status_code == 204
    assert (await house.admin.get(path)).status_code == 404
    assert (await house.visit(issued)).status_code == 403
    assert await house.told("A pass was issued to an erased guest")
    assert b"Wilhelmina" not in house.stored()


async def test_open_passes_are_bounded(house):
    first = await house.issue(locks=[])
    await house.issue_many(199)
    assert (await house.order()).json()["failure_code"] == "LIMIT_REACHED"
    await house.do(first, "revocation")
    await house.issue(locks=[])


async def test_only_the_newest_finished_passes_are_kept_and_none_whose_code_may_work(house):
    lingering = await house.issue_and_set("Lingering")
    house.home.lock.obeys = False
    await house.do(lingering, "revocation")
    await house.issue_many(1002)
    house.offset_ms += 3 * HOUR_MS
    await house.issue("New", locks=[])
    listed = [each["name"] for each in (await house.admin.get("/v1/passes")).json()["passes"]]
    assert listed == ["New", *(f"Guest {n}" for n in range(1001, 1, -1)), "Lingering"]


async def test_a_viewer_sees_passes_but_no_link_and_changes_nothing(house):
    issued = await house.issue()
    viewer, caller = await house.site.client("viewer"), await house.site.client("caller")
    for path in ("/v1/passes", "/passes", f"/passes/{issued['id']}"):
        shown = (await viewer.get(path)).text
        assert "Ana" in shown
        assert issued["link"].partition("#")[2] not in shown
        assert (await caller.get(path)).status_code == 403
    assert (await viewer.post(f"/v1/passes/{issued['id']}/revocation")).status_code == 403
    assert (await viewer.get("/passes/new")).status_code == 403


async def test_the_console_shows_a_new_code_once_even_after_a_double_click(house):
    form = {"name": "<b>Ana</b>", "ends_at": house.at(2), "locks": LOCK, "request_id": "one"}
    places = {(await house.admin.post("/passes", data=form)).headers["location"] for _ in "12"}
    (place,) = places
    await until(lambda: house.home.lock.codes)
    shown = f">{house.home.lock.codes[8]}<"
    first, second = [(await house.admin.get(place)).text for _ in "12"]
    assert (shown in first, shown in second) == (True, False)
    assert "<b>Ana" not in first


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("[8, 9]", "[8, 8]", "listed twice"),
        ("[8, 9]", "[0]", "slots"),
        ("home/lock", "hme/lock", r"no \[adapters.hme\]"),
    ],
)
async def test_a_mistaken_reservation_is_named(household, old, new, cause):
    household.config.write_text(household.config.read_text().replace(old, new))
    with pytest.raises(ConfigError, match=cause):
        async with household.running():
            pass


async def test_a_viewer_is_not_shown_a_new_code_even_under_its_makers_name(house):
    maker, viewer = (
        await house.site.client("admin", "desk"),
        await house.site.client("viewer", "desk"),
    )
    form = {"name": "Ana", "ends_at": house.at(2), "locks": LOCK}
    page = (await maker.post("/passes", data=form)).headers["location"]
    seen_by_viewer = (await viewer.get(page)).text
    await until(lambda: house.home.lock.codes)
    assert house.home.lock.codes[8] not in seen_by_viewer
    assert house.home.lock.codes[8] in (await maker.get(page)).text


async def test_a_hosts_address_entered_in_settings_goes_into_guests_links_only(household):
    household.configure(http='guest_listen = "localhost:0"')
    async with household.running() as house:
        outside = "http://192.168.1.20:8471"  # As for a container. Nothing is sent there.
        assert (await save(house.admin, "http", {"public_url": outside})).status_code == 204
        assert (await house.issue(locks=[]))["link"].startswith(f"{outside}/guest#")
        assert (await house.site.link()).startswith(house.site.url)
