"""One gateway as the reference Cloud sees it, and the calls with which a test drives it.

A message that the Cloud refuses gets no answer at all.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

import anyio
from msgspec import UNSET

from onceward import Refusal
from onceward_conformance.cloud.drafts import Draft, Options, draft
from onceward_conformance.cloud.records import Records
from onceward_conformance.cloud.sessions import Sessions
from onceward_conformance.cloud.terms import CREDENTIAL_ID, Terms
from onceward_plugins.cloudlink.mapping import identifier
from onceward_plugins.cloudlink.wire.control import (
    CAPABILITY_CONTROL,
    INTEGRATION_CONTROL,
    POWER,
    ActionReceipt,
)
from onceward_plugins.cloudlink.wire.envelope import DataLoss, Envelope, ManifestReport
from onceward_plugins.cloudlink.wire.integration import Topology
from onceward_plugins.cloudlink.wire.session import (
    VERSION,
    ChallengeRequest,
    Heartbeat,
    Hello,
    Message,
    opening,
)
from onceward_plugins.cloudlink.wire.signing import Members, Signer, base64url, key_bytes


class Enrolled:
    """What `ReferenceCloud.enrol` returns. It makes one gateway's offers and holds its receipts."""

    def __init__(self, terms: Terms, gateway_id: str, publish: Callable[[Members], object]) -> None:
        self.gateway_id = gateway_id
        self._records = Records()
        self._handshake = Sessions(terms, gateway_id)
        self._repeats = 0
        """How many deliveries that it already held have come again."""
        self._terms = terms
        self._publish = publish
        self._reported: set[str] = set()
        self._changed = anyio.Event()
        self._awaited: dict[str, anyio.Event] = {}
        self._add_key()

    @property
    def sessions(self) -> int:
        """How many it has had, through every restart."""
        return self._handshake.opened

    @property
    def receipts(self) -> dict[str, ActionReceipt]:
        """The receipts that have arrived, by job id."""
        return self._records.receipts

    def table(self, folder: Path, **settings: Any) -> str:
        """The gateway's `[plugins.cloudlink]`, with its key written to `folder`. None omits."""
        terms, session, offer = self._terms, self._terms.session_signer, self._terms.offer_signer
        table = {
            "url": terms.url,
            "prefix": terms.prefix,
            "gateway_id": self.gateway_id,
            "credential_id": CREDENTIAL_ID,
            "credential_generation": self._handshake.credential_generation,
            "mode": "trusted-connector" if terms.trusted_connector else None,
            **self._write_key(folder),
            "session_keys": {session.key_id: session.public_key},
            "offer_keys": {offer.key_id: offer.public_key},
            "control": True,
            **settings,
        }
        lines = (f"{name} = {_toml(value)}\n" for name, value in table.items() if value is not None)
        return "[plugins.cloudlink]\n" + "".join(lines)

    def _rotate_key(self, folder: Path) -> dict[str, str]:
        """Register one more key for the gateway. `table` gives that one from now on."""
        self._add_key()
        return self._write_key(folder)

    async def ready(self, *targets: str, after: int = 0) -> None:
        """Wait for a session later than `after`, in which these targets have been reported."""

        def reported(target: str) -> bool:
            name, _, address = target.partition("/")
            known = self._records.projections[name].by_address if name in self._reported else ()
            return identifier(address) in known

        while not (
            self.sessions > after
            and self._handshake.binding
            and "" in self._reported
            and all(map(reported, targets))
        ):
            await self._changed.wait()

    def state(self, target: str) -> dict[str, Any]:
        """A target's values, by point. One that is not of good quality reads None."""
        name, _, address = target.partition("/")
        projection = self._records.projections.get(name)
        entity = projection.by_address.get(identifier(address)) if projection else None
        values = {}
        for point in entity.points if entity else ():
            assert projection and entity
            if seen := projection.points.get((entity.entity_id, point.point_key)):
                is_good = seen.quality == "good"
                values[point.point_key] = (
                    seen.value.value if is_good and seen.value is not UNSET else None
                )
        return values

    def power(self, target: str, on: bool, **options: Unpack[Options]) -> Draft:
        """Draft an offer to switch an exposed target on or off. Nothing is sent yet."""
        aim, now_ms = {**self._aim(target), "point_key": "is_on"}, self._terms.now_ms()
        return draft(INTEGRATION_CONTROL, POWER, aim, {"value": on}, now_ms, **options)

    def action(
        self, capability: str, target: str, arguments: dict[str, Any], **options: Unpack[Options]
    ) -> Draft:
        """An offer of any capability, by Onceward's extension."""
        aim, now_ms = self._aim(target), self._terms.now_ms()
        return draft(CAPABILITY_CONTROL, capability, aim, arguments, now_ms, **options)

    def send(self, offer: Draft, *, forged: bool = False) -> None:
        """Publish once, for the current session. Raises `Refusal` if the Cloud could not."""
        if not self._handshake.binding:
            raise Refusal("STALE_SESSION", "The gateway has no session.")
        self._records.check_declared(offer._channel.offer_kind)
        signer = self._terms.offer_signer
        if forged:
            signer = Signer(signer.key_id, self._terms.derive("a stranger"))
        signed = offer._signed(self._handshake.binding, signer)
        if not forged:
            self._records.expect(offer.job_id, offer._intent, signed["intent_digest"])
        self._publish(signed)

    async def receipt(self, offer: Draft) -> ActionReceipt:
        """Wait for this offer's receipt. There is no deadline, and some offers never get one."""
        while offer.job_id not in self.receipts:
            await self._awaited.setdefault(offer.job_id, anyio.Event()).wait()
        return self.receipts[offer.job_id]

    async def run(self, offer: Draft) -> ActionReceipt:
        """Send the offer once, and wait for its receipt."""
        self.send(offer)
        return await self.receipt(offer)

    def _discard(self, offer: Draft) -> None:
        self._records.discard(offer.job_id)

    def _receive(self, message: Message, members: Members) -> None:
        if isinstance(message, Envelope):
            self._admit(message, members)
        elif isinstance(message, Heartbeat):
            self._handshake.check(message, members, must_be_signed=False)
            self._publish(self._handshake.beat(message))
        elif isinstance(message, ChallengeRequest):
            self._publish(self._handshake.challenge(message))
        elif isinstance(message, Hello):
            if self._records.locked_out:
                raise Refusal("FIELD_BOUND", "The Cloud cannot state its manifest cursors.")
            before = self.sessions
            self._publish(
                self._handshake.accept(message, members, self._records.manifest_cursors())
            )
            if self.sessions != before:
                self._reported.clear()

    def _admit(self, uplink: Envelope[Any], members: Members) -> None:
        payload, place, now_ms = uplink.payload, uplink.delivery, self._terms.now_ms()
        self._handshake.check(uplink, members, must_be_signed=isinstance(payload, ActionReceipt))
        if isinstance(payload, DataLoss):
            raise Refusal("NOT_SUPPORTED", "The real Cloud has not implemented data-loss.")
        self._records.check_declared(uplink.message_kind)
        self._repeats += not self._records.admit(uplink, members, now_ms)
        self._publish(
            {
                **opening("durable-ack"),
                "protocol_version": VERSION,
                **uplink.binding.members(),
                "stream_id": place.stream_id,
                "stream_epoch": str(place.stream_epoch),
                "acknowledged_position": str(place.position),
                "batch_id": place.batch_id,
                "digest": place.digest,
                "receipt_id": f"receipt:{place.stream_epoch}:{place.position}",
                "acknowledged_at_ms": str(now_ms),
            }
        )
        if isinstance(payload, ActionReceipt):
            if awaited := self._awaited.pop(payload.job_id, None):
                awaited.set()
        elif isinstance(payload, ManifestReport | Topology):
            self._reported.add(getattr(payload, "integration_id", ""))
            self._changed.set()
            self._changed = anyio.Event()

    def _aim(self, target: str) -> Members:
        name, _, address = target.partition("/")
        projection = self._records.projection(name)
        entity = projection.by_address.get(identifier(address))
        if not entity:
            raise Refusal("REFERENCE_NOT_FOUND", f"The gateway does not expose {target}.")
        return {
            "integration_id": name,
            "snapshot_generation": str(projection.snapshot.generation),
            "entity_id": entity.entity_id,
        }

    def _add_key(self) -> None:
        self._key_id = f"gateway-{len(self._handshake.keys) + 1}"
        self._seed = self._terms.derive(f"{self.gateway_id} {self._key_id}")
        self._handshake.keys[self._key_id] = key_bytes(Signer(self._key_id, self._seed).public_key)

    def _write_key(self, folder: Path) -> dict[str, str]:
        name = "gateway.key" if self._key_id == "gateway-1" else f"{self._key_id}.key"
        (folder / name).touch(0o600)
        (folder / name).write_text(base64url(self._seed) + "\n")
        return {"key_id": self._key_id, "key_file": name}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items())
        return "{ " + ", ".join(members) + " }"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)
