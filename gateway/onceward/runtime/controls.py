"""What the core's own commands ask of a gateway. docs/plugins.md lists those that are public."""

from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta

from onceward.authority import consents, pins
from onceward.jobs import retention
from onceward.jobs.history import History
from onceward.jobs.intake import RESTORED_AT
from onceward.model.consent import Consent
from onceward.model.grant import Grant, StoredGrantSet
from onceward.model.health import Finding, Health
from onceward.model.job import Receipt
from onceward.runtime import grant_findings, restores, target_list
from onceward.runtime.changing import Changes
from onceward.runtime.gateway import Gateway
from onceward.runtime.target_list import LeftOut, Listed
from onceward.store.transaction import Transaction

OWNER = "command"
"""Who a change is audited as when it comes through the control socket."""


class Controls:
    def __init__(self, gateway: Gateway, plugins: Mapping[str, object] | None) -> None:
        self._gateway = gateway
        self._changes = Changes(gateway, plugins)

    def register(self) -> None:
        add = self._gateway.registry.controls.add
        add("health", self.health)
        add("targets", self.targets)
        add("targets.survey", self.survey)
        add("targets.repin", self.repin)
        add("grants.standing", self.standing_grants)
        add("jobs", self.jobs)
        add("consents.list", self._gateway.consents.all)
        add("consents.decide", self.decide)
        add("findings", self.findings)
        add("faults", self.faults)
        add("reload", self._changes.reload)
        add("config.state", self._changes.state)
        add("config.table", self._changes.table)
        add("config.change", self._changes.change)
        add("config.apply", self._changes.apply)
        add("prune", self.prune)
        add("clock.accept", self.accept_clock)
        add("restore.suspended", self.suspended)
        add("restore.confirm", self.confirm_restore)

    async def health(self) -> Health:
        return self._gateway.health()

    async def targets(self) -> tuple[list[Listed], list[Finding]]:
        """What can be granted, and what is wrong with the adapters or the granted names."""
        listed, _, problems = await self.survey()
        return listed, problems

    async def survey(self) -> tuple[list[Listed], list[LeftOut], list[Finding]]:
        """The same, with the targets that are left out in the middle."""
        gateway = self._gateway
        problems = [
            Finding("error", part.name, part.detail)
            for part in gateway.health().parts
            if part.role == "adapter" and not part.ready
        ]
        problems += await grant_findings.target_findings(gateway)
        return *await target_list.survey(gateway), problems

    async def repin(self, target: str, by: str = OWNER) -> str:
        gateway = self._gateway
        providers = gateway.registry.providers
        moved = await gateway.database.write(lambda tx: pins.repin(tx, providers, target, by))
        return moved.identity

    async def standing_grants(self, who_prefix: str) -> list[Grant]:
        """The grants of such callers that are neither revoked nor past their end."""
        gateway = self._gateway
        now_ms = gateway.clock.now_ms()
        return [
            grant
            for each in await gateway.database.read(gateway.grants.all)
            if each.revoked_at_ms is None and (each.ends_at_ms is None or now_ms < each.ends_at_ms)
            for grant in each.grants
            if grant.who.startswith(who_prefix)
        ]

    async def jobs(self, limit: Annotated[int, Meta(ge=1, le=10_000)]) -> list[Receipt]:
        return await History(self._gateway.database).receipts(limit=limit)

    async def decide(self, consent_id: str, allow: bool) -> Consent:
        return await self._gateway.consents.decide(consent_id, allow=allow, by=OWNER)

    async def findings(self, probe: bool) -> list[Finding]:
        return await self._gateway.findings(probe=probe)

    async def faults(self) -> dict[str, str]:
        return {fault.type: fault.detail for fault in self._gateway.faults}

    async def prune(self) -> int:
        return await retention.prune(self._gateway.database, self._gateway.setup.retention)

    async def accept_clock(self, by: str = OWNER) -> int:
        """Take the machine's clock as right. Returns how far the gateway's time went back."""
        clock = self._gateway.clock

        def accept(tx: Transaction) -> int:
            was_ms, now_ms = clock.now_ms(), clock.wall_ms()
            tx.audit("clock.accepted", by=by, was_ms=was_ms, now_ms=now_ms)
            if (tx.recall(RESTORED_AT, int) or 0) > now_ms:
                tx.remember(RESTORED_AT, now_ms)  # Or every offer would predate the restore.
            if now_ms < was_ms:
                consents.lapse(tx, everything=True)  # Or their minutes would stretch.
            tx.after_commit(lambda: clock._reset(clock.wall_ms()))
            return was_ms - now_ms

        back_ms = await self._gateway.database.write(accept)
        await self._gateway.database.write(self._gateway.database.mark_time)
        return back_ms

    async def suspended(self) -> tuple[str, list[StoredGrantSet]]:
        """Why confirmation is awaited, if it is, and the grants that would come back."""

        def read(tx: Transaction) -> tuple[str, list[StoredGrantSet]]:
            sets = self._gateway.grants.all(tx)
            standing = [each for each in sets if each.suspended and each.revoked_at_ms is None]
            finding = restores.suspension(tx)
            return finding.detail if finding else "", standing

        return await self._gateway.database.read(read)

    async def confirm_restore(self, by: str = OWNER) -> int | None:
        gateway = self._gateway
        return await gateway.database.write(lambda tx: restores.confirm(tx, gateway.hosts, by))
