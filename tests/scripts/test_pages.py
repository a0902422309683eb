"""The console's pages for scripts, in real Chromium."""

import pytest

from tests.scripts.owner import CODE, EXAMPLE, LAMP, publish, sequence
from tests.support.browser import browser

__all__ = ["browser"]

pytestmark = [pytest.mark.anyio, pytest.mark.interop]

HOSTILE = "<img src=x onerror=alert(1)>"


async def test_an_owner_reads_approves_reapproves_and_revokes_a_script(owner, home, browser):
    text = EXAMPLE + f"  - {LAMP}\n  - {publish('ready', topic='hall/guests')}\n"
    owner.save(text, "guest_code")
    owner.save(f"alias: {HOSTILE}\n" + sequence(LAMP, "delay: 5"), "slow")
    button = await owner.site.client("caller", "guest-button")
    page = await browser.sign_in(await owner.site.link())
    await page.goto(f"{owner.site.url}/scripts")
    await page.get_by_role("link", name=HOSTILE).click()
    await page.get_by_text("sequence[1].delay, line 4").wait_for()
    assert await page.get_by_role("button", name="Approve").count() == 0
    await browser.check_layout(page, "script-ineligible")

    await page.get_by_role("link", name="Scripts").click()
    await page.get_by_role("link", name="Set the guest code").click()
    await page.get_by_text('{{ states("input_text.guest_code") }}').wait_for()
    await browser.check_layout(page, "script-unapproved")
    values = page.get_by_label("Allowed values of usercode in step 0")
    approve = page.get_by_role("button", name="Approve")
    await values.fill(f"{CODE}\n12")
    await page.get_by_label("api:guest-button").check()
    await page.get_by_label("Number of runs").fill("3")
    await page.get_by_label("End", exact=True).fill("2099-07-01T12:00")
    await approve.click()
    await page.get_by_text("value 2: This must be 4 to 10").wait_for()
    await values.fill(f" {CODE} \n\n720416\n")
    await approve.click()
    await page.get_by_text("2 secret values").wait_for()
    assert CODE not in await page.content()

    assert await owner.result(name="guest_code", client=button) == "provider-accepted"
    await page.get_by_role("button", name="Ask the lock").click()
    await page.get_by_text(
        "Observed just now: Slot 3 of home/lock.node_2 holds the script's code."
    ).wait_for()
    await browser.check_layout(page, "script-approved")

    owner.save(text.replace("code_slot: 3", "code_slot: 1"), "guest_code")
    await page.reload()
    assert await page.locator(".diff del, .diff ins").all_inner_texts() == [
        "-   code_slot: 3",
        "+   code_slot: 1",
    ]
    await browser.check_layout(page, "script-paused")
    await values.fill(CODE)
    owner.save(text.replace("code_slot: 3", "code_slot: 2"), "guest_code")
    await approve.click()
    await page.get_by_text("Read it again").wait_for()
    await page.reload()
    await values.fill(CODE)
    await approve.click()
    await page.get_by_text("1 secret value").wait_for()
    approval = (await owner.show("guest_code"))["approval"]
    assert (approval["callers"], approval["max_uses"], approval["ends_at_ms"]) == (
        ["api:guest-button"],
        2,
        4_086_583_200_000,
    )

    viewer = await browser.sign_in(await owner.site.link("viewer"))
    await viewer.goto(f"{owner.site.url}/scripts/guest_code")
    assert await viewer.locator("main button").count() == 0
    await viewer.goto(f"{owner.site.url}/scripts")
    await browser.check_layout(viewer, "scripts")

    await page.get_by_role("button", name="Revoke").click()
    await page.get_by_text("The approval of guest_code is revoked.").wait_for()
    assert await owner.result(name="guest_code", client=button) == "CAPABILITY_DENIED"
    assert home.lock.codes == {3: CODE}
