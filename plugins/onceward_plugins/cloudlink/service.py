"""The CloudLink service, which builds the plugin's parts and connects them.

A Cloud that is silent or absent holds up nothing local.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

import anyio
from anyio.abc import TaskGroup
from msgspec import Meta

from onceward import (
    Capability,
    Finding,
    Host,
    Plan,
    Provider,
    Refusal,
    Service,
    StorageError,
    Transaction,
)
from onceward_adapters.mqtt import probe as probe_broker
from onceward_plugins.cloudlink import diagnosis, mirror, outbox, spool
from onceward_plugins.cloudlink.exposure import Exposure
from onceward_plugins.cloudlink.fleet import Fleet
from onceward_plugins.cloudlink.link import Link
from onceward_plugins.cloudlink.manifest import ManifestSender
from onceward_plugins.cloudlink.mirror import Mirror
from onceward_plugins.cloudlink.offer_keys import OfferKeys
from onceward_plugins.cloudlink.offers import PREFIX, Offers
from onceward_plugins.cloudlink.outbox import Outbox
from onceward_plugins.cloudlink.panel import CloudPanel, CloudWording
from onceward_plugins.cloudlink.pause import Pause
from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.settings import CloudSettings
from onceward_plugins.cloudlink.status import IntegrationStatus, LinkStatus, WaitingReceipt
from onceward_plugins.cloudlink.wire.control import (
    CAPABILITY_CONTROL,
    CHANNELS,
    INTEGRATION_CONTROL,
    POWER,
    Offer,
)
from onceward_plugins.cloudlink.wire.signing import Members

Actor = Annotated[str, Meta(max_length=500)]

_REVIEW_EVERY_RESENDS = 2
_PARTING_S = 1.0


class CloudLink(Service[CloudSettings]):
    """Runs the link, and on each session the manifest, the outbox and one mirror per adapter."""

    settings_type = CloudSettings
    migrations = spool.MIGRATIONS
    reloadable = tuple(set(CloudSettings.__struct_fields__) - {"gateway_id"})

    _tasks: TaskGroup

    @classmethod
    def check_settings(
        cls,
        settings: CloudSettings,
        capabilities: Mapping[str, Capability[Any]],
        adapter_types: Mapping[str, str],
    ) -> None:
        for name in settings.offer_capabilities:
            if name in capabilities and capabilities[name].secret_fields:
                raise ValueError(
                    f"offer_capabilities: {name} takes a secret, which no offer may carry. "
                    "Remove it, and offer an approved script that uses it instead."
                )

    def __init__(self, host: Host, settings: CloudSettings) -> None:
        super().__init__(host, settings)
        self._mirrors: dict[str, Mirror] = {}
        self._pause = Pause(host)
        self._exposure = Exposure(host, settings.expose, self._invalidate)
        self._outbox = Outbox(host, lambda: self.settings.credential_generation)
        self._keys = OfferKeys(host, settings)
        self._fleet = Fleet(host, self._keys, lambda: self.settings.resend_s)
        self._offers = Offers(host, settings, self._keys, self._outbox, self._pause, self._mirrors)
        self._link = Link(
            host,
            settings,
            serve=self._serve,
            on_offer=self._on_offer,
            on_notice=self._fleet.receive,
            on_state=self._report,
        )
        host.add_policy(self._keep_off_own_topics)
        host.add_obstacle_check(self._obstacles)
        host.contribute(CloudPanel(self._snapshot, self._pause))
        host.contribute(CloudWording())
        host.add_control("cloudlink.status", self._status)
        host.add_control("cloudlink.pause", self._set_pause)
        host.add_control("cloudlink.receipts", self._receipts)
        host.add_control("cloudlink.retry", self._outbox.retry)
        host.add_control("cloudlink.dismiss", self._outbox.dismiss)
        host.add_control("cloudlink.register_key", self._fleet.register_key)

    async def start(self) -> None:
        def load(tx: Transaction) -> dict[str, mirror.Published]:
            self._pause.load(tx)
            self._outbox.load(tx)
            self._keys.load(tx)
            self._link.handshake.load(tx)
            return mirror.published(tx)

        stored = await self.host.read(load)
        providers = dict(self.host.providers)
        for name in stored.keys() - providers.keys():
            # An adapter that was removed is reported as empty, so that the Cloud lets go of it.
            providers[name] = Provider(name, "", "")
            providers[name].loaded = True
        for name, provider in providers.items():
            self._mirrors[name] = Mirror(self.host, provider, self._exposure, stored.get(name))
        await self._exposure.refresh()

    async def run(self) -> None:
        async with anyio.create_task_group() as self._tasks:
            await self._link.run()

    async def stop(self) -> None:
        with anyio.move_on_after(_PARTING_S):
            while self._link.session and self._outbox.in_state("pending"):
                await anyio.sleep(0.01)

    async def reloaded(self) -> None:
        self._offers.reload(self.settings)
        self._keys.reload(self.settings)
        self._link.reload(self.settings)
        self._fleet.report_again()
        self._exposure.patterns = self.settings.expose
        await self._exposure.refresh()
        self._invalidate()

    def restored(self, tx: Transaction) -> None:
        mirror.restored(tx)
        outbox.restored(tx)
        self._link.handshake.restored(tx)

    async def findings(self, *, probe: bool) -> list[Finding]:
        settings, subject = self.settings, diagnosis.SUBJECT
        found = [
            *diagnosis.of_link(self._snapshot()),
            *diagnosis.of_keys(settings, self.host.clock.now_ms()),
        ]
        for name in settings.offer_capabilities:
            if not self._offers.can_carry(name):
                detail = f"{name} is not loaded, so its offers are turned away."
                found.append(Finding("error", subject, detail, "Correct offer_capabilities."))
        if unknown := self._exposure.unmatched():
            detail = f"No target matches {', '.join(unknown[:5])}."
            found.append(Finding("warning", subject, detail, "Correct `expose`."))
        return found + (await probe_broker(settings, subject) if probe else [])

    def gauges(self) -> Mapping[str, float]:
        status = self._snapshot()
        return {
            "broker_connected": status.state in ("handshaking", "connected"),
            "session_up": status.state == "connected",
            "paused": status.paused,
            "unacknowledged_receipts": status.pending_receipts,
            "oldest_unacknowledged_receipt_seconds": status.oldest_pending_s,
            "set_aside_receipts": status.set_aside_receipts,
            "refused_messages": sum(status.refused.values()),
            "clock_offset_seconds": status.clock_offset_s or 0,
        }

    async def _obstacles(self, who: str, capability: str, target: str, probe: bool) -> list[str]:
        known = self.host.capabilities.get(capability)
        if not who.startswith(f"{PREFIX}:") or (known and not known.takes_jobs):
            return []
        reason = self._offers.why_not_offered(capability)
        holds = {
            "Cloud control is off in the configuration.": not self.settings.control,
            "Cloud control is paused.": self._pause.current,
            "The Cloud is not connected.": self._link.state != "connected",
            f"The Cloud cannot ask for {capability}. {reason}": reason,
        }
        return [sentence for sentence, is_so in holds.items() if is_so]

    async def _serve(self, session: Session) -> None:
        """The manifest comes first: until the Cloud has it, it drops everything else."""
        manifest = ManifestSender(session)
        async with anyio.create_task_group() as tasks:
            extensions, capabilities = self._declared(set())
            while await manifest.declare(extensions, capabilities):
                if self._link.state != "connected":
                    self._link.report("connected")
                    tasks.start_soon(self._outbox.serve, session)
                    if self.settings.fleet:
                        tasks.start_soon(self._fleet.serve, session)
                    for each in self._mirrors.values():
                        tasks.start_soon(each.serve, session, self._coalesce, self._report)
                await anyio.sleep(self.settings.resend_s * _REVIEW_EVERY_RESENDS)
                with suppress(StorageError):
                    await self._exposure.refresh(after_writes=False)
                extensions, capabilities = self._declared(extensions)
            session.end("The Cloud does not take the manifest.")

    async def _coalesce(self) -> None:
        await anyio.sleep(self.settings.coalesce_s)

    def _declared(self, before: set[str]) -> tuple[set[str], set[str]]:
        """Extensions and capabilities. Withdrawing one would bar its receipts, so they go first."""
        settings = self.settings
        extensions = {
            CHANNELS[entry.delivery.kind].extension for entry in self._outbox.in_state("pending")
        }
        if self._offers.under_way:
            extensions |= before
        capabilities = set()
        if settings.control:
            extensions.add(INTEGRATION_CONTROL.extension)
            capabilities = {POWER, *filter(self._offers.can_carry, settings.offer_capabilities)}
            if settings.offer_capabilities:
                extensions.add(CAPABILITY_CONTROL.extension)
        return extensions, capabilities

    def _on_offer(self, offer: Offer, members: Members, session: Session | None) -> None:
        self._offers.receive(self._tasks, offer, members, session)

    def _invalidate(self) -> None:
        for each in self._mirrors.values():
            each.invalidate()

    def _report(self) -> None:
        problems = (each.problem for each in self._mirrors.values())
        detail = self._link.detail or next(filter(None, problems), "")
        self.host.set_status(not detail, detail)

    def _keep_off_own_topics(self, plan: Plan) -> None:
        """A job that could publish there could forge an acknowledgement, or end the session."""
        topics = [plan.operation.data.get("topic")]
        if plan.capability == "mqtt.publish.v1":
            topics.append(getattr(plan.arguments, "topic", None))
        prefix = re.escape(self.settings.prefix)
        if self.settings.fleet:  # Its last segment names one of the Cloud's shards.
            prefix = re.sub(r"/\d+$", "/[0-9]+", prefix)
        root = re.compile(f"{prefix}/v1/gateways/")
        if any(isinstance(topic, str) and root.match(topic) for topic in topics):
            raise Refusal("TOPIC_DENIED", "The topic belongs to CloudLink.")

    async def _status(self) -> LinkStatus:
        return self._snapshot()

    async def _set_pause(self, paused: bool, by: Actor) -> LinkStatus:
        await self._pause.set(paused, by)
        return self._snapshot()

    async def _receipts(self) -> list[WaitingReceipt]:
        return [
            WaitingReceipt(
                job_id=entry.job_id,
                state=entry.state,
                stage=entry.delivery.payload["stage"],
                failure_code=entry.delivery.payload.get("failure_code"),
                queued_at_ms=entry.queued_at_ms,
            )
            for entry in self._outbox.waiting.values()
        ]

    def _snapshot(self) -> LinkStatus:
        settings, link, clock = self.settings, self._link, self.host.clock
        paused, pending = self._pause.current, self._outbox.in_state("pending")
        return LinkStatus(
            state=link.state,
            detail=link.detail,
            gateway_id=settings.gateway_id,
            key_id=settings.key_id,
            public_key=link.signer.public_key if link.signer else None,
            control=settings.control,
            paused=bool(paused),
            paused_by=paused.by if paused else None,
            paused_at_ms=paused.at_ms if paused else None,
            pending_receipts=len(pending),
            oldest_pending_s=(
                max(0, clock.now_ms() - pending[0].queued_at_ms) / 1000 if pending else 0
            ),
            set_aside_receipts=len(self._outbox.waiting) - len(pending),
            clock_offset_s=(
                (link.session.now_ms() - clock.wall_ms()) / 1000 if link.session else None
            ),
            refused=dict(link.refused),
            integrations=[
                IntegrationStatus(
                    name=name,
                    generation=each.published.generation if each.published else None,
                    entities=len(each.view.targets),
                    problem=each.problem,
                )
                for name, each in self._mirrors.items()
                if each.published or each.view.targets
            ],
        )
