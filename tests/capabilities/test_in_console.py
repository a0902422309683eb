"""Each everyday capability from the console's Devices page: Chromium on real Home Assistant."""

import anyio
import pytest
from playwright.async_api import expect

from tests.capabilities.test_real_home import CASES, gateway, granted, use_units
from tests.support.browser import browser

__all__ = ["browser", "use_units"]

pytestmark = [pytest.mark.interop, pytest.mark.anyio]
expect.set_options(timeout=30_000)

# The entity, its control's role and name, what is set, what arrives, and what is then shown.
GESTURES = [
    ("light.dimmer", "slider", "Brightness", "20", 51, "Now 20%"),
    ("fan.ceiling", "slider", "Speed", "33", 33, "Now 33%"),
    ("climate.hall", "spinbutton", "Temperature setting", "21.5", 21.5, "Now 21.5 °C"),
    ("cover.blind", "slider", "Position", "70", 70, "Now 70%"),
    ("cover.curtain", "button", "100%", None, "open", "Now open"),
    ("media_player.tv", "slider", "Volume", "15", 0.15, "Now 15%"),
    ("media_player.tv", "button", "Play", None, "play", "Now playing"),
    ("button.chime", "button", "Press Chime", None, "press", "Accepted."),
    ("lock.front", "button", "Unlock", None, "unlock", "Now unlocked"),
    ("cover.garage", "button", "Open", None, "open", "Now open"),
]


def tile(page, entity):
    return page.get_by_role("region", name=entity.partition(".")[2].capitalize(), exact=True)


async def swipe(page, control, across, down):
    """A finger, from the middle of a control."""
    await control.scroll_into_view_if_needed()
    box, session = await control.bounding_box(), await page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for number in range(9):
        point = {"x": x + across * number / 8, "y": y + down * number / 8}
        kind = "touchMove" if number else "touchStart"
        await session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    await session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


async def test_each_works_from_the_devices_page_on_a_phone(lab, tmp_path, browser, use_units):
    async with gateway(lab, tmp_path, granted(CASES)) as home:
        page = await browser.sign_in(await home.owner.host.ask("console.link", str), phone=True)
        await page.get_by_role("link", name="Devices").tap()
        for entity, role, name, value, effect, shown in GESTURES:
            control = tile(page, entity).get_by_role(role, name=name, exact=True)
            async with page.expect_response("**/v1/jobs"):
                await (control.fill(value) if value else control.tap())
                if role == "spinbutton":
                    await control.press("Enter")
            await expect(tile(page, entity)).to_contain_text(shown)
            assert home.effects() == [[entity, effect]]
        await browser.check_layout(page, "real-devices")

        brightness = page.get_by_role("slider", name="Brightness")
        await swipe(page, brightness, 0, 120)  # That only scrolls the page.
        await anyio.sleep(1.2)
        assert home.effects() == []
        await swipe(page, brightness, 180, 0)
        await expect(tile(page, "light.dimmer")).to_contain_text("Now 100%")
        assert home.effects() == [["light.dimmer", 255]]

        await use_units("us_customary")
        # Home Assistant reports a thermostat in the new unit only with its next change.
        warmer = {"entity_id": "climate.hall", "temperature": 77}
        lab.api.post("/services/climate/set_temperature", json=warmer).raise_for_status()
        hall = tile(page, "climate.hall")
        await expect(hall).to_contain_text("Now 77 °F")
        await page.get_by_role("spinbutton").fill("67")
        await page.get_by_role("button", name="Raise temperature").tap()
        await expect(hall).to_contain_text("Now 68 °F")
        assert home.effects() == [["climate.hall", 25], ["climate.hall", 20]]
