"""The owner is told once of each condition, whatever becomes of the address or the gateway."""

import pytest

from onceward import Finding, Outcome
from onceward_plugins.notify.outbox import PER_CAUSE, PER_KIND
from tests.core.rig import HOUR_MS, PLUG
from tests.http.samples import JOB, grant
from tests.support.disk import full_disk
from tests.support.inbox import Inbox
from tests.support.waiting import until
from tests.support.web import serving

pytestmark = pytest.mark.anyio


def warning(detail, subject="boiler", **more):
    return Finding("warning", subject, detail, **more)


async def test_a_request_is_told_at_once_with_a_link_to_its_page(tmp_path, inbox):
    tables = grant("api:admin") + f"ask = true\n{inbox.table(tmp_path)}poll_s = 3600\n"
    async with serving(tmp_path, tables) as site:
        asked = (await site.admin.post("/v1/jobs", json=JOB)).json()["consent"]
        text, link = (await until(lambda: inbox.texts))[0].splitlines()
        assert text.startswith("api:admin asks to switch light.lamp on. Answer by ")
        assert link == f"{site.url}/consents/{asked}"
        assert "Allow once" in (await site.admin.get(link)).text


async def test_repeats_of_a_request_and_a_restart_tell_nothing_again(rig):
    for start in range(2):
        async with rig.open():
            (asked,) = {(await rig.send(f"{start}{job}")).consent for job in range(3)}
            (text,) = await rig.delivered()
    assert text.endswith(f"with: onceward consents allow {asked}")


async def test_an_unknown_outcome_is_told_once_and_not_again_as_a_finding(rig):
    async def answer(*_):
        return Outcome.unknown("The line went dead.")

    rig.home.answer = answer
    async with rig.open():
        await rig.send(1, PLUG)
        (text,) = await rig.delivered()
    assert text.startswith("test:caller asked to switch switch.plug on.")
    assert "may or may not have happened" in text


async def test_a_finding_whose_numbers_and_times_change_is_one_condition(rig):
    async with rig.open():
        for words in ("1 day has", "Mon 31 Jan, 23:59"), ("1,200 hours have", "Tue 1 Feb, 0:04"):
            rig.stranger.findings = [warning("{} passed since {}.".format(*words))]
            assert len(await rig.delivered()) == 1
        rig.stranger.findings.append(warning("It leaks."))
        assert (await rig.delivered())[1:] == ["boiler: It leaks."]


async def test_a_second_finding_that_differs_only_by_a_number_is_told(rig):
    async with rig.open():
        for slot in (9, 8):
            rig.stranger.findings.insert(0, warning(f"Slot {slot} holds a stray code."))
            assert f"Slot {slot} " in (await rig.delivered())[-1]


async def test_a_finding_that_flaps_is_told_again_only_after_a_quiet_hour(rig):
    async with rig.open():
        for quiet_ms, told in ((0, 1), (HOUR_MS - 1, 1), (HOUR_MS - 1, 1), (HOUR_MS, 2)):
            rig.stranger.findings = []
            await rig.looked()
            rig.now_ms += quiet_ms
            rig.stranger.findings = [warning("It leaks.")]
            assert len(await rig.delivered()) == told


async def test_a_link_is_told_of_only_once_it_stays_down_whatever_its_reason(rig):
    async with rig.open() as host:
        rig.home.host.set_status(False, "Refused.")
        assert await rig.delivered() == []
        rig.set_up("down_s = 0")
        await host.ask("reload", type(None))
        await rig.delivered()
        rig.home.host.set_status(False, "Timed out.")
        (text,) = await rig.delivered()
    assert text.startswith("home: Refused.")
    assert rig.inbox.taken[0]["title"] == "Onceward: A connection stays down"


async def test_the_owner_drops_kinds_and_doctor_names_a_misspelt_one(rig):
    rig.set_up('drop = ["consent", "post", "gest"]')
    async with rig.open() as host:
        await rig.send(1)
        rig.post("A parcel.")
        rig.stranger.findings = [warning("It is full.", kind="post"), warning("It leaks.")]
        assert await rig.delivered() == ["boiler: It leaks."]
        found = await host.ask("findings", list[Finding], probe=True)
    assert [each.detail[:18] for each in found if each.subject == "notify"] == [
        "`drop` names gest,"
    ]


async def test_a_kind_that_fails_costs_no_other_its_notices(rig, caplog):
    rig.stranger.notices = None
    async with rig.open():
        await rig.send(1)
        assert len(await rig.delivered()) == 1
    assert caplog.text.count("The kind of notice post") == 1


async def test_notices_are_bounded_for_each_cause_and_in_all(rig):
    async def owed():
        query = "SELECT kind, count(*) FROM notify_owed WHERE kind != 'finding' GROUP BY kind"
        return dict(await rig.host.read(lambda tx: tx.rows(query)))

    rig.inbox.status = 503
    async with rig.open() as host:
        for number in range(50):
            rig.post(f"loud {number}", cause="loud")
        await rig.looked()
        assert await owed() == {"post": PER_CAUSE}
        for number in range(150):
            rig.post(f"other {number}", cause=str(number))
        await rig.send(1)
        await rig.looked()
        assert await owed() == {"post": PER_KIND, "consent": 1}
        assert any("100 notice(s) are held back" in f.detail for f in await host.findings())


async def test_what_an_address_missed_reaches_it_after_a_restart_and_no_other_twice(rig):
    rig.inbox.status = 503
    with Inbox() as other:
        rig.set_up('drop = ["finding"]', other.url)
        async with rig.open() as host:
            answered = (await rig.send(1)).consent
            rig.post("gone", "A parcel for Ana.")
            rig.post("A letter.")
            await until(lambda: len(other.texts) == 3)
            await host.consents.decide(answered, allow=False, by="api:admin")
            assert any("address 2 (JSON)" in each.detail for each in await host.findings())
        assert b"for Ana" not in rig.stored_bytes()
        del rig.stranger.notices[0]
        rig.inbox.status = 200
        async with rig.open():
            past, letter = await rig.delivered()
            assert ("no longer reported" in past, letter) == (True, "A letter.")
            rig.post("gone", "The parcel is back.")
            assert (await rig.delivered())[2:] == ["The parcel is back."]
    assert len(other.texts) == 3


async def test_a_full_disk_is_told_once_though_nothing_can_be_queued(rig):
    async with rig.open():
        with full_disk(rig.data):
            rig.post("A letter.")
            await until(lambda: rig.inbox.texts)
            await rig.looked()
            (text,) = rig.inbox.texts
        assert "no other notice is sent" in text
        await until(lambda: "A letter." in rig.inbox.texts)


async def test_a_failed_notice_is_tried_again_after_a_pause(rig):
    rig.set_up('drop = ["finding"]')
    rig.inbox.status = 500
    async with rig.open():
        rig.post("A letter.")
        await until(lambda: rig.inbox.tries)
        rig.inbox.status = 200
        assert (await rig.delivered(), rig.inbox.tries) == (["A letter."], 2)


async def test_an_address_that_hangs_delays_no_job(rig):
    rig.inbox.answering.clear()
    async with rig.open():
        await rig.send(1)
        await until(lambda: rig.inbox.tries)
        assert (await rig.code(2, PLUG), rig.inbox.taken) == (None, [])
        rig.inbox.answering.set()


async def test_a_reload_takes_new_addresses(rig):
    async with rig.open() as host:
        with Inbox() as new:
            new.table(rig.folder)
            await host.ask("reload", type(None))
            rig.post("A letter.")
            assert (await rig.delivered(), new.texts) == ([], ["A letter."])
