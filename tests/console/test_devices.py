"""The Devices page and its shared controls, in a real browser. Jobs are counted at the provider."""

import anyio
import pytest
from msgspec.structs import replace
from playwright.async_api import expect

from onceward import Observation, Outcome
from tests.console.heated import file_grant, heated
from tests.console.test_pages import stored
from tests.core.heating import HALL, HEAT, PROGRAM, SEEN
from tests.http.everything import everything
from tests.support.waiting import until

pytestmark = [pytest.mark.anyio, pytest.mark.interop]
expect.set_options(timeout=30_000)

POWER, LAMP = "device.power.set.v1", "home/light.lamp"
OFF = Observation(available=True, observed_at_ms=1, state="off", values={"is_on": False})
# Longer than a control waits before it sends.
QUIET_S = 1.2


async def devices(browser, site, **options):
    """The page as a wall tablet, and the list of the jobs that it posts."""
    token = await site.token("kiosk", "wall")
    page = await browser.sign_in(f"{site.url}/devices#token={token}", **options)
    jobs = []
    page.on(
        "request", lambda sent: sent.url.endswith("/v1/jobs") and jobs.append(sent.post_data_json)
    )
    return page, jobs


def tile(page, title):
    return page.get_by_role("region", name=title, exact=True)


async def test_a_slider_sends_one_job_for_a_drag_and_one_for_a_held_key(tmp_path, browser):
    async with everything(tmp_path) as site:
        site.home.add_everyday_devices()
        await until(lambda: site.host.find_target("home/button.chime"))
        grants = {
            "light.brightness.set.v1": "light.dimmer",
            POWER: "light.dimmer",
            "climate.temperature.set.v1": "climate.hall",
            "button.press.v1": "button.chime",
            "media.playback.set.v1": "media_player.tv",
            "media.volume.set.v1": "media_player.tv",
            "target.watch.v1": "lock.node_2",
        }
        for capability, name in grants.items():
            body = {"who": "api:wall", "capability": capability, "targets": [f"home/{name}"]}
            assert (await site.admin.post("/v1/grants", json=body)).status_code == 201
        page, jobs = await devices(browser, site)
        slider = page.get_by_role("slider", name="Brightness")
        box = await slider.bounding_box()
        middle = box["y"] + box["height"] / 2
        await page.mouse.move(box["x"] + 10, middle)
        await page.mouse.down()
        await page.mouse.move(box["x"] + box["width"] * 0.4, middle, steps=8)
        await anyio.sleep(QUIET_S)
        assert jobs == []
        await page.mouse.up()
        await expect(page.get_by_text("Accepted.")).to_be_visible()
        percent = jobs[0]["arguments"]["percent"]
        await expect(page.get_by_text(f"Now {percent}%")).to_be_visible()

        await page.keyboard.down("ArrowRight")
        await anyio.sleep(QUIET_S)  # A held key waits before it repeats.
        for _ in range(9):
            await page.keyboard.down("ArrowRight")
        await page.keyboard.up("ArrowRight")
        await expect(page.get_by_text(f"Now {percent + 10}%")).to_be_visible()
        await page.get_by_role("button", name="Press").dblclick()
        await anyio.sleep(QUIET_S)
        assert site.home.count() == len(jobs) == len({each["job_id"] for each in jobs}) == 3
        await browser.check_layout(page, "devices")


async def test_a_strangers_stepper_counts_in_fahrenheit_and_sends_once(tmp_path, browser):
    grant = file_grant("api:wall", HEAT, HALL, "arguments = { celsius = { min = 17, max = 22 } }")
    async with heated(tmp_path, grant, unit="°F") as site:
        site.home.host.observe("climate.hall", replace(SEEN, values={"goal": 67}))
        page, jobs = await devices(browser, site, phone=True)
        await expect(tile(page, "Hall")).to_contain_text("Now 67 °F")
        # In one turn of the page, so that a busy machine cannot make a pause of it.
        raise_it = page.get_by_role("button", name="Raise")
        await raise_it.evaluate("(button) => [1, 2, 3].forEach(() => button.click())")
        await expect(tile(page, "Hall")).to_contain_text("Accepted.")
        await expect(tile(page, "Hall")).to_contain_text("Now 67 °F")
        field = page.get_by_role("spinbutton")
        await field.fill("7")
        await field.press("Enter")
        await field.press("End")
        await field.press("1")
        await anyio.sleep(QUIET_S)
        assert [each["arguments"] for each in jobs] == [{"celsius": 21.11}]
        await field.press("Enter")
        await until(lambda: len(site.home.calls) == 2)
        await raise_it.tap()  # 72 °F is above 22 °C.
        await anyio.sleep(QUIET_S)
        assert [each["arguments"]["celsius"] for each in jobs] == [21.11, 21.67]


async def test_several_arguments_wait_for_send_and_a_sensor_has_no_control(tmp_path, browser):
    watch = file_grant("api:wall", "target.watch.v1", "home/sensor.porch")
    async with heated(
        tmp_path, file_grant("api:wall", PROGRAM, HALL, "max_uses = 1") + watch
    ) as site:
        site.home.host.observe("sensor.porch", replace(OFF, state="4.5"))
        page, jobs = await devices(browser, site, phone=True)
        await expect(tile(page, "sensor.porch")).to_contain_text("Now 4.5 °C")
        await expect(tile(page, "sensor.porch").locator("button, input")).to_have_count(0)
        await page.get_by_label("Mode").select_option(label="party")
        await page.get_by_label("Pin").fill("0493")
        await page.get_by_label("Hours").press("ArrowRight")
        await browser.check_layout(page, "several-arguments")
        await page.get_by_role("button", name="Send").tap()
        await expect(tile(page, "Hall")).to_contain_text("No longer allowed")
        await expect(tile(page, "Hall")).to_contain_text("Accepted.")
        await expect(page.get_by_label("Pin")).to_have_value("")
        assert [each["arguments"] for each in jobs] == [
            {"mode": "party", "pin": "0493", "hours": 2}
        ]


async def test_a_lost_answer_never_acts_twice_and_nothing_stale_is_shown(tmp_path, browser):
    async def lose_the_answer(route):
        await route.fetch()
        await route.abort()

    async def cut(*_):
        return Outcome.unknown("The link was cut.")

    async with heated(tmp_path, file_grant("api:wall", POWER, LAMP)) as site:
        site.home.host.observe("light.lamp", OFF)
        page, jobs = await devices(browser, site, phone=True)
        lamp = tile(page, "light.lamp")
        on, off = (lamp.get_by_role("button", name=each, exact=True) for each in ("On", "Off"))
        await expect(lamp).to_contain_text("Now off")
        await page.route("**/v1/jobs", lose_the_answer)
        await on.tap()
        await expect(lamp).to_contain_text("No answer")
        await page.route("**/v1/me/targets", lambda route: route.abort())
        await expect(page.get_by_text("The gateway is not answering")).to_be_visible()
        await expect(lamp).not_to_contain_text("Now off")
        await page.unroute_all()
        await expect(lamp).to_contain_text("Now off")
        await expect(lamp).not_to_contain_text("No answer", timeout=1000)
        await on.tap()
        await expect(lamp).to_contain_text("Accepted.")
        await expect(lamp).to_contain_text("Now off")
        assert (len(jobs), len(site.home.calls)) == (2, 1)

        site.home.answer = cut
        await off.tap()
        await expect(lamp).to_contain_text("may or may not have worked")
        site.home.host.set_status(False, "The link was cut.")
        await expect(lamp).to_contain_text("Not connected")
        await expect(lamp).not_to_contain_text("Now off")
        await expect(on).to_be_disabled()


async def test_the_form_makes_a_range_and_two_rows_of_hours_on_a_phone(tmp_path, browser):
    async with heated(tmp_path) as site:
        page = await browser.sign_in(await site.link(), phone=True)
        await page.goto(f"{site.url}/grants/new?capability={HEAT}")
        await page.get_by_label(HALL).check()
        await page.get_by_label("Lowest").fill("17")
        await page.get_by_label("Highest").fill("22.5")
        for day in ("Tue", "Thu"):
            await page.get_by_label(day, exact=True).check()
        await page.get_by_label("From", exact=True).fill("10:00")
        await page.get_by_label("To", exact=True).fill("12:00")
        await page.get_by_role("button", name="Add other hours").tap()
        await page.get_by_label("Sun", exact=True).last.check()
        await browser.check_layout(page, "range-and-hours")
        await page.get_by_role("button", name="Create grant").tap()
        await expect(page.get_by_text("Set Hall to between 17 and 22.5 °C")).to_be_visible()
        await browser.check_layout(page, "grant-in-words")
        assert (await stored(site))[0].hours == ("tue, thu 10:00-12:00", "sun")
