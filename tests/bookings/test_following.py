"""Passes that follow a feed, in a whole gateway above the virtual home."""

import logging
import re
from types import SimpleNamespace

import pytest

from onceward import (
    Arguments,
    Binding,
    Capability,
    ConfigError,
    Finding,
    Operation,
    Range,
    Refusal,
    hookimpl,
    open_gateway,
)
from onceward_plugins.bookings.devices import grants_of
from onceward_plugins.bookings.plugin import BookingService
from onceward_plugins.passes import GuestPasses, PassTerms
from tests.bookings.feeds import CLOSED, airbnb, event, feed
from tests.bookings.site import SECRET, reply
from tests.passes.household import LAMP, LOCK
from tests.support.processes import onceward
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


def booked(let, uid, first, last, title="Reserved", *more):
    return event(uid, let.day(first), let.day(last), title, *more)


def window(let, first, last):
    return let.ms(first, 15), let.ms(last, 11)


def secrets_in(message):
    return re.search(r"code is (\d+)", message)[1], re.search(r"http\S+", message)[0]


async def test_a_stay_keeps_its_link_and_code_as_its_id_and_dates_change(let):
    await let.shows(feed(airbnb("a", let.day(3), let.day(6), "HMAAAA1111")))
    assert await let.windows() == [window(let, 3, 6)]
    first = secrets_in(await let.message())
    await let.shows(feed(airbnb("b", let.day(1), let.day(8), "HMAAAA1111")))
    assert (await let.windows(), len(await let.passes())) == ([window(let, 1, 8)], 1)
    assert secrets_in(await let.message()) == first
    let.go_to(1, 15)
    await let.host.ask("reload", object)
    await until(lambda: let.home.lock.codes.get(8) == first[0])
    await let.told("was shown")


async def test_a_feed_is_polled_with_nothing_done_by_the_owner(stopped):
    let = stopped
    let.follow(poll_s=1)
    async with let.running():
        await until(lambda: let.feed.requests)
        let.feed.answer = feed(booked(let, "a", 2, 4))
        assert await until(let.windows) == [window(let, 2, 4)]
        await let.told("A pass was issued to Guest of")


async def test_a_pass_whose_stay_cannot_be_noted_is_not_made(let):
    def fail(tx, pass_id):
        raise Refusal("INTERRUPTED", "As if the gateway had died here.")

    terms = PassTerms(name="Ana", starts_at_ms=let.ms(2, 0), ends_at_ms=let.ms(3, 0), locks=(LOCK,))
    (passes,) = let.host.contributions(GuestPasses)
    with pytest.raises(Refusal, match="died here"):
        await passes.issue(terms, "bookings:flat", then=fail)
    assert await let.passes() == []


async def test_doctor_reads_each_calendar_itself(let):
    for answer, level in ((feed(), "ok"), (b"<html>", "error")):
        let.feed.answer = answer
        found = await let.host.ask("findings", list[Finding], probe=True)
        assert [each.level for each in found if each.subject == "Calendar flat"] == [level]


async def test_errors_and_empty_answers_end_nothing_and_are_one_steady_finding(stopped, caplog):
    caplog.set_level(logging.INFO)
    let, good = stopped, feed(booked(stopped, "a", 3, 6))
    async with let.running():
        await let.shows(good)
        await let.shows(b"<html>Sign in</html>", times=2)
        assert await let.about_calendars() == []
        let.feed.answer = lambda request: reply(request, SECRET.encode(), 500)
    async with let.running():
        said = []
        for hour, bad in enumerate((let.feed.answer, good[:-30], feed())):
            let.go_to(1, 8 * hour)
            await let.shows(bad, times=3)
            (finding,) = await let.about_calendars()
            assert finding.subject == "Calendar flat" and await let.windows() == [window(let, 3, 6)]
            said += [finding, await let.page(), await let.timeline()]
        await let.shows(good)
        assert (await let.about_calendars(), len(await let.passes())) == ([], 1)
    assert SECRET not in f"{said} {caplog.text} {let.stored()}"


async def test_a_future_stay_that_stays_away_is_revoked_and_a_running_one_is_asked_about(let):
    block = booked(let, "x", 20, 21, "Blocked")
    await let.shows(feed(booked(let, "a", 0, 5), booked(let, "b", 7, 9), block))
    await let.shows(feed(block), times=3)
    assert len(await let.windows()) == 2
    let.go_to(1, 6)
    await let.shows(feed(block))
    assert [each["state"] for each in await let.passes()] == ["active", "revoked"]
    (finding,) = await let.about_calendars()
    assert "no longer in the calendar" in finding.detail
    await let.tap("Cancelled")
    assert (await let.windows(), await let.about_calendars()) == ([], [])


async def test_a_stay_that_is_cut_short_into_the_past_ends_at_once(let):
    await let.shows(feed(booked(let, "a", -3, 5)))
    await let.shows(feed(booked(let, "a", -3, 0)), times=2)
    assert [each["state"] for each in await let.passes()] == ["revoked"]
    assert await let.about_calendars() == []


async def test_a_question_outlasts_a_restart_and_two_guests_get_two_codes(stopped):
    let = stopped
    async with let.running():
        await let.shows(feed(booked(let, "a", 2, 4, CLOSED)))
        await let.shows(feed(booked(let, "a", 2, 7, CLOSED)))
        before = await let.about_calendars()
        let.feed.answer = b""
    async with let.running():
        assert len(before) == 1 and await let.about_calendars() == before
        assert await let.windows() == [window(let, 2, 4)]
        stale = re.search(r'name="id" value="(\w+)"', await let.page())[1]
        await let.tap("More than one guest")
        assert await let.windows() == [window(let, 2, 4), window(let, 4, 7)]
        again = {"calendar": "flat", "id": stale, "answer": "another"}
        assert (await let.admin.post("/bookings/answer", data=again)).status_code == 409


async def test_another_guest_never_gets_the_old_code(let):
    await let.shows(feed(booked(let, "a", 2, 4)))
    old = secrets_in(await let.message())
    await let.shows(feed(booked(let, "b", 2, 4)))
    await let.tap("Another guest")
    assert [each["state"] for each in await let.passes()] == ["revoked", "upcoming"]
    assert not set(old) & set(secrets_in(await let.message()))


async def test_a_revoked_pass_is_remade_only_if_the_owner_asks(let):
    await let.shows(feed(booked(let, "a", 2, 4, "Ana")))
    (made,) = await let.passes()
    await let.do(made, "revocation")
    await let.shows(feed(booked(let, "b", 2, 5, "Ana")), times=2)
    assert await let.windows() == []
    await let.tap("Make a new pass")
    await let.shows(let.feed.answer)
    assert await let.windows() == [window(let, 2, 5)]


async def test_the_owner_overrules_one_entry_either_way(let):
    await let.shows(feed(booked(let, "a", 2, 4), booked(let, "b", 6, 8, "Blocked by Guesty")))
    await let.tap("End")
    await let.tap("Make a pass anyway")
    await let.shows(let.feed.answer, times=2)
    assert await let.windows() == [window(let, 6, 8)]


async def test_a_late_check_out_that_the_owner_gave_is_left_alone(let):
    await let.shows(feed(booked(let, "a", 2, 4)))
    (made,) = await let.passes()
    await let.do(made, "extension", ends_at=f"{let.day(4)} 14:00")
    await let.shows(feed(booked(let, "a", 1, 4)), times=2)
    assert await let.windows() == [(let.ms(1, 15), let.ms(4, 14))]


async def test_future_bookings_take_no_slot_from_a_nearer_one(stopped):
    let = stopped
    let.follow(slots=(8,))
    future = [booked(let, f"f{day}", day, day + 3) for day in (2, 5, 8)]
    async with let.running():
        await let.shows(feed(*future))
        assert (len(await let.windows()), await let.about_calendars()) == (3, [])
        await let.shows(feed(*future, booked(let, "now", 0, 3, "Ana")))
        code, _ = secrets_in(await let.message())
        await until(lambda: let.home.lock.codes.get(8) == code)
        (finding,) = await let.about_calendars()
        assert finding.level == "error" and "slot" in finding.detail


async def test_a_series_gets_passes_only_as_its_days_come_near(let):
    start = f";TZID=Europe/Paris:{let.day(1).replace('-', '')}T100000"
    await let.shows(feed(event("c", start, None, "Cleaner", "DURATION:PT2H", "RRULE:FREQ=WEEKLY")))
    assert await let.windows() == [(let.ms(day, 10), let.ms(day, 12)) for day in (1, 8)]


async def test_a_restored_gateway_makes_no_pass_until_it_is_confirmed(stopped):
    let = stopped
    async with let.running():
        await let.shows(feed())
    for command in (["backup"], ["restore", "--accept-clock"]):
        done = onceward(*command, let.folder / "old.zip", "-c", let.config)
        assert done.returncode == 0, done.stderr
    async with let.running():
        await let.shows(feed(booked(let, "a", 2, 4)))
        assert await let.passes() == [] and "until you confirm it" in await let.page()
        await let.host.ask("restore.confirm", object)
        assert await until(let.windows) == [window(let, 2, 4)]


async def test_a_renamed_calendar_makes_no_second_passes(let):
    await let.shows(feed(booked(let, "a", 2, 4)))
    let.follow(name="attic")
    await let.host.ask("reload", object)
    await let.shows(feed(booked(let, "a", 2, 5)), name="attic")
    assert await let.windows() == [window(let, 2, 5)]


async def test_a_bad_event_and_a_missing_device_are_named_and_the_guest_still_gets_in(let):
    let.follow(targets=(LAMP, "home/light.gone"))
    await let.host.ask("reload", object)
    await let.shows(feed(booked(let, "a", 2, 4), event("b", let.day(5), ":soon", "<b>Odd</b>")))
    assert await let.windows() == [window(let, 2, 4)]
    subjects = [each.subject for each in await let.about_calendars()]
    assert subjects == ["Calendar flat: event “<b>Odd</b>”", "Calendar flat: home/light.gone"]
    assert "<b>Odd" not in await let.page()


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ('check_in = "25:00"', "check_in: a time of day"),
        ('entity = "home/calendar.flat"', "either url_file or entity"),
        ('ranges."home/climate.hall".celsius = { min = 17 }', "not among the targets"),
        (f'ranges."{LAMP}".celcius = {{ min = 17 }}', "no capability has the number celcius"),
        (f'ranges."{LAMP}".percent = {{ min = 9, max = 1 }}', "min is above the max"),
    ],
)
async def test_a_mistake_in_the_settings_is_named(stopped, more, cause):
    stopped.follow(more)
    with pytest.raises(ConfigError, match=cause):
        async with open_gateway(stopped.config):
            pass


async def test_targets_give_what_fits_within_its_range_and_never_a_door_unless_named(stopped):
    let, dimmer, hall = stopped, "home/light.dimmer", "home/climate.hall"
    more = (
        f'ranges."{hall}".celsius = {{ min = 17, max = 22 }}\n'
        f'ranges."{LAMP}".celsius = {{ max = 22 }}\n'
        'remote_entry = ["home/cover.garage"]\n[plugins.entry]'
    )
    let.follow(more, targets=(dimmer, hall, LAMP, LOCK))
    async with let.running():
        calendar = let.host.need(BookingService).settings.calendars["flat"]
        grants, left_out = grants_of(let.host, calendar)
    assert {(each.targets[0], each.capability): each.ranges for each in grants} == {
        (dimmer, "device.power.set.v1"): {},
        (dimmer, "light.brightness.set.v1"): {},
        (hall, "climate.temperature.set.v1"): {"celsius": Range(min=17, max=22)},
        (LOCK, "target.watch.v1"): {},
        ("home/cover.garage", "entry.state.set.v1"): {},
    }
    assert list(left_out) == [LAMP]


async def test_a_script_that_is_not_approved_keeps_no_guest_from_the_door(stopped):
    let = stopped
    (let.folder / "scripts").mkdir()
    (let.folder / "scripts/it.yaml").write_text(
        "sequence:\n  - action: switch.turn_on\n    target: {entity_id: switch.plug}\n"
    )
    scripts = '[plugins.scripts]\nadapter = "home"\nfolder = "scripts"'
    let.follow(scripts, targets=(LAMP, "scripts/it"))
    async with let.running():
        await until(lambda: let.host.find_target("scripts/it"))
        await let.shows(feed(booked(let, "a", 2, 4)))
        (made,) = await let.passes()
        assert ([each["target"] for each in made["grants"]], len(made["codes"])) == ([LAMP], 1)
        (finding,) = await let.about_calendars()
        assert "not approved" in finding.detail


async def test_a_door_code_does_not_wait_for_another_devices_adapter(stopped):
    let = stopped
    away = f'[adapters.shed]\ntype = "homeassistant"\nurl = "{let.feed.origin}"\n'
    let.follow(f'{away}token_file = "admin.token"', targets=(LAMP, "shed/light.bulb"))
    async with let.running():
        await let.shows(feed(booked(let, "a", 2, 4)))
        assert await let.windows() == [window(let, 2, 4)]


async def test_a_clock_that_jumps_far_ahead_and_back_makes_no_second_pass(let):
    stays = feed(booked(let, "a", 2, 4, "Ana"), booked(let, "b", 6, 8, "Bo"))
    await let.shows(stays)
    await let.do((await let.passes())[1], "revocation")
    let.go_to(900, 12)
    await let.shows(stays, times=2)
    let.go_to(1, 12)
    await let.host.ask("clock.accept", int)
    await let.shows(stays, times=2)
    found = [(each["name"], each["state"]) for each in await let.passes()]
    assert found == [("Ana", "upcoming"), ("Bo", "revoked")]


class Nothing(Arguments, frozen=True):
    pass


async def test_a_strangers_way_to_work_a_lock_does_not_come_with_the_lock(stopped):
    let, buzz = stopped, "test.buzz.v1"
    capability = Capability(
        id=buzz, summary="Buzz.", arguments=Nothing, kinds=("lock",), threats="-"
    )
    binding = Binding(
        capability=buzz,
        adapter="homeassistant",
        operations=("lock.open",),
        translate=lambda *_: Operation("lock.open"),
    )
    plugin = SimpleNamespace(
        onceward_api=1,
        register_capabilities=hookimpl(lambda: [capability]),
        register_bindings=hookimpl(lambda: [binding]),
    )
    let.plugins = {"buzzer": plugin}
    let.follow("[plugins.buzzer]", targets=(LOCK,))
    async with let.running():
        let.host.check_fit(buzz, LOCK)
        await let.shows(feed(booked(let, "a", 2, 4)))
        (made,) = await let.passes()
        assert [each["capability"] for each in made["grants"]] == ["target.watch.v1"]
