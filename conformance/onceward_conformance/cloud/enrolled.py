"""One gateway as the reference Cloud sees it, and the calls with which a test drives it.

A message that the Cloud refuses gets no answer at all.
"""

import base64
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

import anyio
from msgspec import UNSET

from onceward import Refusal, read_text
from onceward_cloud.rules import CREDENTIAL_ID, Records, Sessions
from onceward_conformance.cloud.drafts import Draft, Options, draft
from onceward_conformance.cloud.terms import Terms
from onceward_plugins.cloudlink.wire import (
    CAPABILITY_CONTROL,
    INTEGRATION_CONTROL,
    POWER,
    ActionReceipt,
    ChallengeRequest,
    DataLoss,
    Envelope,
    Heartbeat,
    Hello,
    ManifestReport,
    Members,
    Message,
    Observations,
    Signer,
    Topology,
    identifier,
    key_bytes,
)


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
        self._observed: set[tuple[str, str]] = set()
        """The entities whose state has arrived in this session, by integration and id."""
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
        """The gateway's `[plugins.cloudlink]`, with these settings. None omits one.

        Its key is written to `folder`. One that is already there is kept, and enrolled instead.
        """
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
        """Wait for a session later than `after`, which has reported these targets' states."""

        def reported(target: str) -> bool:
            name, _, address = target.partition("/")
            held = self._records.projections[name] if name in self._reported else None
            aim = held.aim(address) if held else None
            return bool(aim and (name, aim["entity_id"]) in self._observed)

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
        aim, now_ms = self._aim(target), self._terms.now_ms()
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
            self._handshake.check(message, members)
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
                self._observed.clear()

    def _admit(self, uplink: Envelope[Any], members: Members) -> None:
        payload, now_ms = uplink.payload, self._terms.now_ms()
        self._handshake.check(uplink, members, must_be_signed=isinstance(payload, ActionReceipt))
        if isinstance(payload, DataLoss):
            raise Refusal("NOT_SUPPORTED", "AetherCloud has not implemented data-loss.")
        self._records.check_declared(uplink.message_kind)
        is_new = self._records.admit(uplink, members, now_ms)
        self._repeats += not is_new
        self._publish(uplink.acknowledgement(now_ms))
        if isinstance(payload, ActionReceipt):
            if awaited := self._awaited.pop(payload.job_id, None):
                awaited.set()
            return
        name = getattr(payload, "integration_id", "")
        if isinstance(payload, Observations):
            self._observed.update((name, each.entity_id) for each in payload.observations)
        elif isinstance(payload, ManifestReport | Topology):
            self._reported.add(name)
            if is_new:
                self._observed = {each for each in self._observed if each[0] != name}
        self._changed.set()
        self._changed = anyio.Event()

    def _aim(self, target: str) -> Members:
        name, _, address = target.partition("/")
        if aim := self._records.projection(name).aim(address):
            return aim
        raise Refusal("REFERENCE_NOT_FOUND", f"The gateway does not expose {target}.")

    def _add_key(self) -> None:
        self._key_id = f"gateway-{len(self._handshake.keys) + 1}"
        self._register(self._terms.derive(f"{self.gateway_id} {self._key_id}"))

    def _register(self, seed: bytes) -> None:
        self._seed = seed
        self._handshake.keys[self._key_id] = key_bytes(Signer(self._key_id, seed).public_key)

    def _write_key(self, folder: Path) -> dict[str, str]:
        name = "gateway.key" if self._key_id == "gateway-1" else f"{self._key_id}.key"
        path = folder / name
        if path.exists():
            try:
                self._register(key_bytes(read_text(path, 1024).strip()))
            except ValueError:
                raise ValueError(f"{path} holds no key. Move it away.") from None
        else:
            path.touch(0o600)
            path.write_bytes(base64.urlsafe_b64encode(self._seed).rstrip(b"=") + b"\n")
        return {"key_id": self._key_id, "key_file": name}


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        members = (f"{json.dumps(name)} = {_toml(item)}" for name, item in value.items())
        return "{ " + ", ".join(members) + " }"
    return json.dumps(str(value) if isinstance(value, Path) else value, ensure_ascii=False)
