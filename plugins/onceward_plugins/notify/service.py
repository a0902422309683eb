"""The `notify` service: it looks for conditions, queues the new ones, and has them delivered.

A job only ever sets an event here, so no notice can delay one.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime

import anyio

from onceward import Finding, Host, Receipt, Service, Stage, StorageError, Transaction
from onceward_plugins.http import Web
from onceward_plugins.notify import outbox
from onceward_plugins.notify.addresses import Message, read_addresses
from onceward_plugins.notify.conditions import Condition, Conditions
from onceward_plugins.notify.delivery import Delivery
from onceward_plugins.notify.settings import NotifySettings

_BETWEEN_LOOKS_S = 0.25
_CONNECT_S = 5
_TRY_AGAIN_S = 60
_MAX_TEXT = 1000


class Notifier(Service[NotifySettings]):
    """Tells the owner once of each condition, at each address."""

    settings_type = NotifySettings
    migrations = outbox.MIGRATIONS
    reloadable = ("urls_file", "drop", "console_url", "down_s", "poll_s")
    after = ("http",)

    def __init__(self, host: Host, settings: NotifySettings) -> None:
        super().__init__(host, settings)
        self._conditions = Conditions(host)
        self._holding: dict[bytes, Condition] = {}
        self._since_s: dict[bytes, float] = {}
        self._held_back = 0
        self._stirred = anyio.Event()
        self._delivering = anyio.CancelScope()
        self._deliveries: list[Delivery] = []
        self._take_addresses()
        host.watch_receipts(self._heard)
        host.add_control("notify.test", self._test)
        host.add_control("notify.kinds", self._titles)

    async def run(self) -> None:
        with anyio.move_on_after(_CONNECT_S):  # Until then, devices have no titles.
            while any(part.detail == "starting" for part in self.host.health().parts):
                await anyio.sleep(_BETWEEN_LOOKS_S)
        # Nothing is sent before the first look, or what still holds would be called past.
        await self._conditions.look_at_jobs()
        await self._conditions.look_at_plugins()
        await self._note()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._follow_jobs)
            tasks.start_soon(self._follow_plugins)
            tasks.start_soon(self._follow_storage)
            while True:
                async with anyio.create_task_group() as deliveries:
                    self._delivering = deliveries.cancel_scope
                    for each in self._deliveries:
                        deliveries.start_soon(each.run)

    async def reloaded(self) -> None:
        if self.settings.urls_file != self._urls_file:
            self._take_addresses()
            self._delivering.cancel()

    async def stop(self) -> None:
        """Let a notice that is on its way be recorded, and start no other."""
        for each in self._deliveries:
            await each.sending.acquire()

    def restored(self, tx: Transaction) -> None:
        """What the backup still owed has most likely been sent since."""
        tx.execute("DELETE FROM notify_owed")

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        name, found = self.host.name, []
        for each in self._deliveries:
            if each.problem:
                detail = f"Notices do not reach {each.address.label}. {each.problem}"
                advice = (
                    "The gateway keeps trying. Send a test under Settings > Notices, or with "
                    "`onceward notify test`."
                )
                found.append(Finding("warning", name, detail, advice))
        if self._held_back:
            detail = f"{self._held_back} notice(s) are held back, after too many within an hour."
            found.append(Finding("warning", name, detail, "See the console's overview."))
        kinds = self._conditions.kinds
        if probe and (unknown := [each for each in self.settings.drop if each not in kinds]):
            detail = f"`drop` names {', '.join(unknown)}, which no running plugin sends."
            found.append(Finding("warning", name, detail, f"Choose from: {', '.join(kinds)}."))
        return found

    def _take_addresses(self) -> None:
        self._urls_file = self.settings.urls_file
        addresses = read_addresses(self._urls_file.text)
        self._deliveries = [Delivery(self.host, each, self._message) for each in addresses]

    def _heard(self, receipt: Receipt, _: Mapping[str, float]) -> None:
        if receipt.consent or receipt.stage is Stage.UNKNOWN:
            self._stirred.set()

    async def _follow_jobs(self) -> None:
        while True:
            with anyio.move_on_after(self.settings.poll_s):
                await self._stirred.wait()
            self._stirred = anyio.Event()
            await self._conditions.look_at_jobs()
            await self._note()
            await anyio.sleep(min(_BETWEEN_LOOKS_S, self.settings.poll_s))

    async def _follow_plugins(self) -> None:
        while True:
            await anyio.sleep(self.settings.poll_s)
            await self._conditions.look_at_plugins()
            await self._note()

    async def _follow_storage(self) -> None:
        """While nothing can be queued, say that much directly, and at most once an hour."""
        while True:
            await anyio.sleep(self.settings.poll_s)
            if fault := self.host.storage_fault:
                text = f"{fault} Until that is mended, no job runs and no other notice is sent."
                message = Message("Onceward: The disk needs your attention", text, self._link("/"))
                failed = all((await self._send_to_all(message)).values())
                await anyio.sleep(_TRY_AGAIN_S if failed else outbox.HOUR_MS / 1000)

    async def _note(self) -> None:
        digest = self.host.digest
        self._holding = {
            digest([each.kind.name, ascii(each.notice.key)]): each
            for each in self._conditions.holding(self.settings)
        }
        self._since_s = {
            key: self._since_s.get(key, each.seen_at_s) for key, each in self._holding.items()
        }
        seen = {
            key: outbox.Seen(
                kind.name,
                digest(ascii(notice.cause)),
                notice.fleeting,
                has_settled=seen_at_s - self._since_s[key] >= settles_s,
            )
            for key, (kind, notice, settles_s, seen_at_s) in self._holding.items()
        }
        addresses = [each.key for each in self._deliveries]
        with suppress(StorageError):  # What still holds is noted at a later look.
            noted = await self.host.write(lambda tx: outbox.note(tx, seen, addresses))
            self._held_back = noted.held_back
            for each in self._deliveries if noted.queued else ():
                each.wake()

    def _message(self, owed: outbox.Owed) -> tuple[Message | None, bool]:
        if held := self._holding.get(owed.key):
            text = held.notice.text
            text = text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"
            link = self._link(held.notice.path)
            return Message(f"Onceward: {held.kind.title}", text, link), True
        kind = self._conditions.kinds.get(owed.kind)
        if owed.fleeting or not kind or kind.name in self.settings.drop:
            return None, False
        noted = datetime.fromtimestamp(owed.noted_at_ms / 1000, self.host.time_zone)
        text = (
            f"This came up on {noted:%a} {noted.day} {noted:%b, %H:%M}, when no notice could reach "
            "you. It is no longer reported."
        )
        return Message(f"Onceward, earlier: {kind.title}", text, self._link("/")), False

    def _link(self, path: str) -> str:
        if url := self.settings.console_url:
            return url.rstrip("/") + path
        web = self.host.find(Web)
        return web.remote_link(path) if web else ""

    async def _titles(self) -> dict[str, str]:
        return {name: kind.title for name, kind in self._conditions.kinds.items()}

    async def _test(self) -> tuple[dict[str, str | None], str]:
        """For `onceward notify test`: each address's problem, if any, and the link in it."""
        message = Message("Onceward: A test", "Notices reach you here.", self._link("/"))
        return await self._send_to_all(message), message.link

    async def _send_to_all(self, message: Message) -> dict[str, str | None]:
        problems: dict[str, str | None] = {each.address.label: None for each in self._deliveries}

        async def send(delivery: Delivery) -> None:
            problems[delivery.address.label] = await delivery.address.send(message)
            delivery.wake()

        async with anyio.create_task_group() as tasks:
            for each in self._deliveries:
                tasks.start_soon(send, each)
        return problems
