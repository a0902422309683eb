"""Real Chromium. Import the fixture `browser` into an interop test."""

import os
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

import anyio
import pytest


class Browser:
    def __init__(self, chromium):
        self._chromium = chromium
        self.faults = []
        """Script errors and breaches of the content security policy. Any fails the test."""

    async def open(self, url, *, phone=False, dark=False, **options):
        """A Playwright page with cookies of its own. It answers yes to every question."""
        context = await self._chromium.new_context(
            viewport=_viewport(phone),
            has_touch=phone,
            color_scheme="dark" if dark else "light",
            **options,
        )
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note)
        page.on("dialog", lambda dialog: dialog.accept())
        await page.goto(url)
        return page

    async def sign_in(self, link, **options):
        """Open a link with `#token=`, and wait for the page that it leads to."""
        page = await self.open(link, **options)
        await page.wait_for_url(lambda url: "/sign-in" not in url and "#token=" not in url)
        return page

    async def check_layout(self, page, name):
        """Nothing may scroll sideways. With SCREENSHOTS set to a folder, each look is saved."""
        await page.wait_for_load_state()
        before = page.viewport_size
        folder = os.environ.get("SCREENSHOTS")
        for size in ("phone", "desktop"):
            await page.set_viewport_size(_viewport(size == "phone"))
            for scheme in ("dark", "light") if folder else ():
                await page.emulate_media(color_scheme=scheme)
                path = Path(folder, f"{name}-{size}-{scheme}.png")
                await page.screenshot(path=path, full_page=True, caret="initial")
            for frame in page.frames:
                width = await frame.evaluate("document.documentElement.scrollWidth")
                assert width <= _viewport(size == "phone")["width"], f"{name}: {width} px, {size}"
        await page.set_viewport_size(before)

    def _note(self, message):
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)


async def open_early(page, script, url):
    """Show the page without a script. That comes once the event that is returned is set."""
    released = anyio.Event()

    async def hold(route):
        await released.wait()
        await route.continue_()

    await page.wait_for_load_state()  # Or the page before could take the one delay.
    await page.route(script, hold, times=1)
    await page.goto(url, wait_until="commit")
    return released


def _viewport(phone):
    return {"width": 390, "height": 844} if phone else {"width": 1280, "height": 800}


@asynccontextmanager
async def launched():
    """A browser for a fixture of any scope."""
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        chromium = await playwright.chromium.launch(
            # The whole browser would also draw its own toolbars, at twice the cost.
            executable_path=shutil.which("chromium-headless-shell"),
            args=["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"],
        )
        browser = Browser(chromium)
        yield browser
        await chromium.close()
    assert browser.faults == []


@pytest.fixture
async def browser():
    async with launched() as browser:
        yield browser
