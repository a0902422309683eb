"""The console's pages for scripts, in real Chromium."""

import pytest

from tests.scripts.owner import CODE, CODES, EXAMPLE, LAMP, publish, sequence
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


async def test_the_console_says_what_would_stop_a_run(owner, home, browser):
    async def dry_run():
        query = "who=api:admin&capability=script.run.v1&target=scripts/it"
        await page.goto(f"{owner.site.url}/grants/try?{query}")
        await page.get_by_role("button", name="Try it").click()
        return await page.locator(".notice.sheet").inner_text()

    async def grants():
        await page.goto(f"{owner.site.url}/grants")
        return await page.locator(".grant").inner_text()

    page = await browser.sign_in(await owner.site.link(), phone=True)
    owner.save(EXAMPLE)
    assert (await owner.run())["detail"].startswith("It is not approved for api:admin.")
    await page.goto(f"{owner.site.url}/scripts/it")
    await page.get_by_role("cell", name="No grant gives api:admin").wait_for()

    await owner.approve(EXAMPLE, CODES)
    assert "It would be allowed" in await dry_run()
    assert "In force" in await grants()
    home.set_state("input_text.guest_code", "111111")
    answer = await dry_run()
    assert ("not on its list" in answer, "It would be allowed" in answer) == (True, False)
    await browser.check_layout(page, "script-dry-run")

    owner.save(EXAMPLE.replace("slot: 3", "slot: 4"))
    assert await owner.state() == "paused"
    card = await grants()
    assert ("In force" in card, "must approve it again" in card) == (False, True)
    await browser.check_layout(page, "script-grant-paused")

    await owner.approve(EXAMPLE, CODES)
    (owner.folder / "scripts/it.yaml").unlink()
    answer = await dry_run()
    assert ("has been deleted" in answer, "It would be allowed" in answer) == (True, False)
    await page.goto(owner.site.url)
    await page.get_by_text("It is approved, but the script has been deleted").wait_for()


async def test_the_approval_form_warns_of_a_caller_and_offers_what_can_be_approved(
    owner, home, browser
):
    home.set_state("input_text.guest_code", "")
    owner.save(sequence(publish("\"{{ states('input_text.guest_code') }}\"")))
    page = await browser.sign_in(await owner.site.link(), phone=True)
    await page.goto(f"{owner.site.url}/scripts/it")
    await page.get_by_label("may also be empty").check()
    await page.get_by_label("api:admin").check()
    await page.get_by_label("Other callers").fill("api:buton, clod:ana")
    await page.get_by_label("Number of runs").fill("2")
    await page.get_by_role("button", name="Approve").click()
    warnings = page.locator("p.notice.warn")
    await warnings.first.wait_for()
    assert await warnings.all_inner_texts() == [
        "api:buton has no credential.",
        "No running plugin takes jobs from clod: callers.",
    ]
    assert "Not every caller can run it" in await page.locator("#state").inner_text()
    await browser.check_layout(page, "script-misspelt-caller")

    assert [await owner.result(), await owner.result()] == ["provider-accepted"] * 2
    assert [call.data["payload"] for call in home.calls] == ["", ""]
    await page.reload()
    assert await page.get_by_label("Number of runs").input_value() == "2"
    await browser.check_layout(page, "script-spent")
    await page.get_by_label("may also be empty").check()
    await page.get_by_role("button", name="Approve").click()
    await page.get_by_text("0 of 2").wait_for()


async def test_a_viewer_reads_no_template_of_a_secret(owner, browser):
    text = sequence(publish("\"{{ {'password': 'swordfish'} | to_json }}\""))
    await owner.approve(text, {"0.payload": ["x"]})
    owner.save(text.replace("swordfish", "swordfishes"))
    assert "swordfishes" in str(await owner.show())
    page = await browser.sign_in(await owner.site.link("viewer"), phone=True)
    await page.goto(f"{owner.site.url}/scripts/it")
    await page.get_by_text("which only an admin can read").wait_for()
    assert "swordfish" not in await page.content()
    await browser.check_layout(page, "script-viewer")
    viewer = await owner.site.client("viewer")
    for path in ("/v1/scripts", "/v1/scripts/it", "/scripts", "/v1/timeline", "/grants"):
        assert "swordfish" not in (await viewer.get(path)).raise_for_status().text
