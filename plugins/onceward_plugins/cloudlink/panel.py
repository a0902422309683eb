"""What the owner's pages say of CloudLink: its switch on the overview, and its timeline lines."""

from collections.abc import Callable
from functools import partial

from onceward_plugins.cloudlink.pause import Pause
from onceward_plugins.cloudlink.status import LinkStatus
from onceward_plugins.console import Card, Panel
from onceward_plugins.wording import Wording, Words


class CloudWording(Wording):
    """The sentences for this plugin's audit entries."""

    sentences = {
        "cloudlink.paused": "Cloud control was paused.",
        "cloudlink.resumed": "Cloud control was resumed.",
        "cloudlink.offer_key_learned": "The Cloud changed to a new key for its offers.",
    }


class CloudPanel(Panel):
    """Says whether the Cloud can operate anything, and pauses it."""

    name = "cloudlink"
    is_connection = True

    def __init__(self, status: Callable[[], LinkStatus], pause: Pause) -> None:
        self._status = status
        self._pause = pause

    async def show(self, words: Words) -> Card:
        status = self._status()
        waiting = status.pending_receipts
        card = partial(
            Card,
            title="Cloud control",
            note=f"Receipts that the Cloud has yet to acknowledge: {waiting}" if waiting else "",
        )
        if not status.control:
            text = (
                "The Cloud can watch, but not operate anything. Settings > Cloud changes "
                "that (`control = true`)."
            )
            return card(state="Off", text=text)
        if paused := self._pause.current:
            text = (
                f"Paused by {paused.by}, {words.time(paused.at_ms)}. The Cloud's requests are "
                "refused; local ones still run."
            )
            return card(state="Paused", tone="warn", on=False, text=text)
        text = (
            "The Cloud can operate what you have granted to it. Pausing refuses its requests "
            "until you resume."
        )
        return card(state="On", tone="ok", on=True, text=text)

    async def switch(self, on: bool, by: str) -> str:
        await self._pause.set(not on, by)
        return f"Cloud control is {'on again' if on else 'paused'}."
