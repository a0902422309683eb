"""The Devices page. It holds no state: its script asks the API, as whoever is signed in."""

from onceward_plugins.http import Page


async def show() -> Page:
    """The page."""
    return Page("console/devices.html")
