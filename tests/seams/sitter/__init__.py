"""A stranger's plugin for a dog sitter. It does all that built-ins do across plugins."""

from pathlib import Path

from onceward import (
    Arguments,
    Capability,
    Grant,
    GrantSet,
    Request,
    Service,
    hookimpl,
    target_identity,
)
from onceward_plugins.console import Card, GrantedElsewhere, Panel
from onceward_plugins.http import Web, is_loopback, read_value
from onceward_plugins.timeline import SlotHolders
from onceward_plugins.wording import Sentence, Wording

onceward_api = 1

POWER, FEED = "device.power.set.v1", "sitter.feed.v1"
SAM, SLOT = "sitter:1", 4


class SitterWording(Wording):
    sentences = {"sitter.hired": "{who} was hired for {target}, until {ends_at_ms}."}

    def __init__(self, names):
        self._names = names

    async def names(self):
        return self._names

    def unnamed(self, caller):
        return "a former sitter" if caller.startswith("sitter:") else None

    def actor(self, caller, words):
        return f"The key lent to {words.name(caller)}" if caller.startswith("sitter:") else None

    def entry(self, entry, words):
        if told := super().entry(entry, words):
            return Sentence(told.text, "Paid by the hour.", grant=entry.details["who"])
        if entry.details.get("code") == "OFF_DUTY":
            return Sentence(words.fill("{caller} came on a day off.", entry.details))
        return None

    def is_routine(self, entry):
        return entry.kind == "sitter.tidied"

    def job(self, receipt, words):
        if receipt.caller.startswith("sitter:") and receipt.arguments == {"value": False}:
            return words.asked(receipt, f"to let the dog sleep by {words.target(receipt.target)}")
        return None

    def right(self, capability):
        return "may walk the dog" if capability == "sitter:walk" else None


class SitterPanel(Panel):
    name = "sitter"
    is_connection = True

    def __init__(self):
        self.on, self.by = True, None

    async def show(self, words):
        return Card(
            title="Dog sitting",
            text=f"{words.name(SAM)} comes at noon.",
            state="Welcome" if self.on else "Barred",
            on=self.on,
            template="sitter/walks.html",
            data=3,
        )

    async def switch(self, on, by):
        self.on, self.by = on, by
        return "The sitter has been told."


class Sitter(Service):
    needs = ("http",)

    def __init__(self, host, settings):
        super().__init__(host, settings)
        self.people = {SAM: "Sam"}
        self.panel = SitterPanel()
        self.source = host.add_source("sitter")
        self.web = host.need(Web)
        self.web.add_assets("sitter", Path(__file__).parent)
        host.contribute(SitterWording(self.people))
        host.contribute(self.panel)
        host.contribute(SlotHolders(self.holder))
        host.contribute(GrantedElsewhere(FEED, "Hire a sitter instead."))

    async def hire(self, written, ends_at_ms):
        device = self.host.check_fit(POWER, written)
        grants = tuple(
            Grant(who=SAM, capability=each, targets=(device.identity,))
            for each in (POWER, "sitter:walk")
        )

        def store(tx):
            terms = GrantSet(id=SAM, grants=grants, ends_at_ms=ends_at_ms)
            self.host.grants.put(tx, terms, by="sitter")
            tx.audit("sitter.hired", who=SAM, target=device.name, ends_at_ms=ends_at_ms)
            tx.audit("sitter.tidied")

        await self.host.write(store)

    async def press(self, adapter, stable_id, typed):
        value = read_value(self.host.capabilities[POWER], "value", typed)
        return await self.source.submit(
            Request(
                job_id=f"sitter:{typed}",
                caller=SAM,
                capability=POWER,
                target=target_identity(adapter, stable_id),
                arguments={"value": value},
            )
        )

    async def switch_on_for_the_owner(self, target):
        return await self.web.submit_as_admin("sitter-test", POWER, target, {"value": True})

    async def lend_token(self):
        issue = self.web.credentials.issue
        return await self.host.write(lambda tx: issue(tx, "api:sam", "viewer", by="sitter"))

    def is_reachable_from_a_phone(self, hostname):
        return not is_loopback(hostname)

    async def holder(self, lock, slot):
        door = self.host.find_target(lock)
        return SAM if door and slot == SLOT else None


@hookimpl
def register_capabilities():
    feed = Capability(
        id=FEED, summary="Feed the dog.", arguments=Arguments, kinds=("switch",), threats="Fat dog."
    )
    return [feed]


@hookimpl
def register_service():
    return Sitter
