"""The page of one request for consent, and the form that answers it.

Opening a page decides nothing, so its link is safe in a message that an app may preview.
"""

from typing import Literal

from msgspec import Struct

from onceward import Consent, Host, Refusal
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Page, Redirect


class Answer(Struct, frozen=True):
    """A yes or a no, and the page to go back to."""

    allow: bool
    back: Literal["request", "overview"] = "request"


class ConsentPages:
    """The handlers of `/consents/ID`."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def show(self, consent_id: str) -> Page:
        """The page."""
        host = self._host
        consent = await host.consents.get(consent_id)
        if consent is None:
            raise Refusal("CONSENT_NOT_FOUND", "There is no such request, or it ended long ago.")
        return Page(
            "console/consent.html",
            consent=consent,
            warnings=await _warnings(host, consent),
            job=consent.job_id and await host.history.receipt(consent.job_id),
            words=await PageWords.now(host),
        )

    async def decide(self, call: Call, consent_id: str, form: Answer) -> Redirect:
        """Allow or deny it."""
        consent = await self._host.consents.decide(consent_id, allow=form.allow, by=call.caller)
        if form.back == "request":
            return Redirect(f"/consents/{consent.id}")
        name = (await PageWords.now(self._host)).name(consent.caller)
        if form.allow:
            return Redirect("/", f"You allowed {name} to {consent.sentence}, once.")
        return Redirect("/", f"You did not allow {name} to {consent.sentence}.")


async def waiting(host: Host, call: Call) -> list[tuple[Consent, list[str]]]:
    """What this reader could answer now. The oldest is first, so a new one moves no button."""
    asked = await host.consents.all() if call.role == "admin" else []
    pending = [each for each in reversed(asked) if each.state == "pending"]
    return [(each, await _warnings(host, each)) for each in pending]


async def _warnings(host: Host, consent: Consent) -> list[str]:
    """What a yes would set off, and what would stop the job in spite of one."""
    found = host.find_target(consent.target)
    stops = [*await host.obstacles(consent.caller, consent.capability, consent.target)]
    if not found:
        stops.append("Its device is not found.")
    elif not found.provider.ready:
        stops.append(f"The connection {found.provider.name} is down.")
    cautions = [found.target.caution] if found and found.target.caution else []
    return cautions + [f"A yes does not help just now. {each}" for each in stops]
