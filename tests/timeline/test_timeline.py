import csv
import io
import json
from secrets import token_hex

import pytest

from onceward.offline.export import export_sealed
from onceward.offline.verify import verify
from onceward.store.keys import Keys
from tests.passes.household import HOUR_MS, LAMP, LOCK
from tests.support.waiting import until

pytestmark = pytest.mark.anyio


async def texts(house, **query):
    return [each["text"] for each in reversed(await house.timeline(**query))]


async def in_pages(house):
    paged, query = [], {"limit": 3}
    while True:
        page = (await house.admin.get("/v1/timeline", params=query)).json()
        paged += page["moments"]
        if not page["cursor"]:
            return paged
        query["cursor"] = page["cursor"]


async def test_a_stay_reads_as_one_story_by_person(house):
    issued = await house.issue_and_set()
    await house.press(await house.issue("Someone else", locks=[]))
    await house.press(issued)
    house.home.press_keypad(8)
    await house.told("was used")
    await house.do(issued, "revocation")
    await house.code_is(issued, state="removed")
    await house.visit(issued)
    await house.told("was refused")
    first, *story = await texts(house, who=issued["caller"])
    assert first.startswith("A pass was issued to Ana, from ")
    assert story == [
        "The gateway asked to set the code issued to Ana in slot 8 of Front door.",
        "The code issued to Ana was seen in slot 8 of Front door.",
        "The pass issued to Ana asked to switch Lamp on.",
        "The code issued to Ana was used at Front door.",
        "The pass issued to Ana was revoked.",
        "The gateway asked to clear the code issued to Ana from slot 8 of Front door.",
        "The code issued to Ana is gone: slot 8 of Front door reads empty.",
        "The link issued to Ana was refused: its pass is over.",
    ]
    assert await texts(house, who=issued["caller"], target=LAMP) == [first, story[2], story[4]]
    assert not any("Lamp" in text for text in await texts(house, target=LOCK))


async def test_a_slot_is_credited_to_its_holder_at_the_time(house):
    for name in ("First", "Second"):
        issued = await house.issue_and_set(name)
        house.home.press_keypad(8)
        await house.told(f"{name} was used")
        await house.do(issued, "revocation")
        await house.code_is(issued, state="removed")
    house.home.press_keypad(8)
    await house.told("in slot 8 was used")
    assert [text for text in await texts(house, target=LOCK) if "was used" in text] == [
        "The code issued to First was used at Front door.",
        "The code issued to Second was used at Front door.",
        "The code in slot 8 was used at Front door.",
    ]


async def test_a_guest_is_not_credited_with_a_code_that_replaced_theirs(household):
    household.configure(retry_s=1)
    async with household.running() as house:
        await house.issue_and_set()
        house.home.lock.codes[8] = "707172"
        house.home.press_keypad(8)
        assert [line["who"] for line in await house.told("was used")] == [None]


async def test_a_keypad_report_with_no_real_slot_is_kept_without_one(house):
    for slot in (0, 2**62):
        house.home.press_keypad(slot)
    house.home.press_keypad(1)
    await house.told("slot 1 was used")
    assert len(await house.told("reported that it was unlocked at the keypad")) == 2


async def test_a_lost_connection_is_a_gap_and_invents_no_lock_event(house):
    house.home.set_state("lock.node_2", "unlocked")
    await house.told("now reads unlocked")
    await house.home.stop()
    (gap,) = await house.told("home is not connected", who="api:anyone")
    assert (gap["kind"], gap["ends_at_ms"]) == ("gap", None)
    house.home.set_state("lock.node_2", "locked")
    await house.home.start()
    await house.told("home was not connected", target=LOCK)
    house.home.set_state("lock.node_2", "jammed")
    await house.told("jammed")
    assert [each["text"] for each in await house.timeline() if each["kind"] == "lock"] == [
        "Front door now reads jammed.",
        "Front door now reads unlocked.",
    ]
    assert await texts(house, target="other/lock.shed") == []


async def test_time_while_the_gateway_was_off_is_a_gap_in_any_range_that_it_touches(household):
    async with household.running() as house:
        pass
    house.offset_ms += 10 * HOUR_MS
    async with household.running():
        assert await texts(house, since=house.at(-6), until=house.at(-5)) == [
            "Not watching for 10 hours: the gateway was off."
        ]
        assert await texts(house, since=house.at(1)) == []


async def test_refusals_and_changes_of_keys_are_there(house):
    await house.site.token("kiosk", "hall")
    job = {"job_id": "a", "capability": "device.power.set.v1", "target": LAMP}
    await house.admin.post("/v1/jobs", json=job | {"arguments": {"value": False}})
    await house.site.connect("not-a-token").get("/v1/timeline")
    (denied,) = await house.told("api:admin asked to switch Lamp off")
    assert (denied["kind"], denied["failure_code"]) == ("refusal", "CAPABILITY_DENIED")
    assert await house.told("A token with the role kiosk was issued for api:hall")
    assert await house.told("was turned away")


async def test_a_change_by_any_plugin_is_shown_whatever_its_details(house):
    def record(tx):
        tx.audit("boiler.serviced_again", target=LAMP, hours=3, due_at_ms=-(2**50), by=7)
        tx.audit("pass.created", unexpected={"a": [1]})

    await house.host.write(record)
    (line,) = await house.told("Boiler serviced again.", target=LAMP)
    assert "hours: 3; target: Lamp" in line["detail"]
    assert (await house.admin.get("/timeline")).status_code == 200


async def test_paging_loses_nothing_while_time_stands_still(house):
    issued = await house.issue(locks=[])
    house.offset_ms -= HOUR_MS
    for number in range(7):
        await house.press(issued)
        await house.host.write(lambda tx, number=number: tx.audit("note.made", number=number))
    paged = await in_pages(house)
    assert paged == await house.timeline()
    assert len({each["at_ms"] for each in paged[:14]}) == 1


async def test_lines_from_a_clock_that_ran_ahead_are_marked_and_none_is_lost(house):
    issued = await house.issue(locks=[])

    async def live_through(slot):
        for _ in range(6):
            await house.host.write(lambda tx: tx.audit("note.made"))
            await house.admin.post("/v1/jobs", json=job | {"job_id": token_hex()})
        house.home.press_keypad(slot)
        await house.told(f"slot {slot} was used")

    job = {"capability": "device.power.set.v1", "target": LAMP, "arguments": {"value": True}}
    house.offset_ms += 365 * 24 * HOUR_MS
    await live_through(1)
    house.offset_ms = 0
    await house.host.ask("clock.accept", int)
    await live_through(2)
    paged = await in_pages(house)
    assert paged == await house.timeline()
    for text in ("Note made.", "api:admin asked to switch Lamp on."):
        marks = ["time is wrong" in each["detail"] for each in paged if each["text"] == text]
        assert marks == [True] * 6 + [False] * 6
    assert await house.told("A pass was issued", who=issued["caller"])


async def test_a_gap_across_a_clock_that_was_put_back_claims_no_length(house):
    house.offset_ms += 24 * HOUR_MS
    await house.home.stop()
    await house.told("home is not connected")
    house.offset_ms = 0
    await house.host.ask("clock.accept", int)
    await house.home.start()
    assert await house.told("Not watching for an unknown time")


async def test_a_date_means_that_whole_day_in_the_household(household):
    household.offset_ms = 1_932_674_400_000 - 1_800_000 - household.now_ms()  # 30 March 2031, 23:30
    async with household.running() as house:
        await house.issue(locks=[])
        assert await house.told("A pass was issued", since="2031-03-30", until="2031-03-30")
        assert await house.told("A pass was issued", since="30.03.2031 23.15", until="30 Mar 2031")
        assert await texts(house, since="2031-03-31") == []
        for wrong in ("03/04/2031", "9999-12-31", "2031-02-30", "2031-03-30 10:00-11:00"):
            assert (await house.admin.get(f"/v1/timeline?until={wrong}")).status_code == 400


async def test_a_name_stays_text_in_the_page_and_the_spreadsheet(house):
    names = ['=HYPERLINK("x")', "+1", "-1", "@SUM(A1)", "<script>Zoë, </script>"]
    for name in names:
        await house.issue(name, locks=[])
    assert "<script>Zo" not in (await house.admin.get("/timeline")).text
    download = await house.admin.get("/v1/timeline.csv")
    assert "timeline.csv" in download.headers["content-disposition"]
    rows = list(csv.DictReader(io.StringIO(download.content.decode("utf-8-sig"))))
    listed = [row["who_name"] for row in reversed(rows) if row["who"].startswith("pass:")]
    assert listed == [f"'{name}" for name in names[:4]] + names[4:]
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


async def test_the_spreadsheet_holds_every_line_of_a_long_record(house):
    await house.host.write(lambda tx: [tx.audit("note.made", number=n) for n in range(2100)])
    download = await house.admin.get("/v1/timeline.csv")
    rows = csv.DictReader(io.StringIO(download.content.decode("utf-8-sig")))
    notes = [row["detail"] for row in rows if row["text"] == "Note made."]
    assert notes == [f"Number: {number}." for number in reversed(range(2100))]


async def test_a_lock_event_is_in_the_signed_export_with_its_holder_and_no_name(house):
    issued = await house.issue_and_set("Wilhelmina")
    house.home.press_keypad(8)
    (line,) = await house.told("was used")
    path = house.folder / "audit.jsonl"
    export_sealed(house.folder / "data", path, house.now_ms())
    *entries, _ = map(json.loads, path.read_text().splitlines())
    (entry,) = (e for e in entries if f"{e['chain']}:{e['number']}" == line["reference"])
    assert entry["details"] | {"who": issued["caller"], "slot": 8} == entry["details"]
    assert "Wilhelmina" not in path.read_text()
    assert verify(path, Keys(house.folder / "data").public_key).entries == len(entries)


async def test_a_locks_events_are_found_under_its_old_name_and_its_new_one(house):
    house.home.press_keypad(1)
    await house.told("was used")
    house.home.rename("lock.node_2", "lock.front")
    await until(lambda: house.host.providers["home"].find("lock.front"))
    for name in (LOCK, "home/lock.front"):
        assert len(await house.told("was used", target=name)) == 1


async def test_a_chatty_lock_pushes_out_only_older_observations(household):
    household.configure(extra="[retention]\nchanges = 1000\n")
    async with household.running() as house:
        await house.issue(locks=[])
        house.home.press_keypad(1)
        await house.told("slot 1 was used")
        await house.host.write(
            lambda tx: [tx.audit_observation("door.rattled") for _ in range(1500)]
        )
        await house.host.ask("prune", int)
        told = " ".join(await texts(house))
        assert "A pass was issued" in told
        assert "slot 1 was used" not in told
