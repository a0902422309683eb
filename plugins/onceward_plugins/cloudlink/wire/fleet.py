"""The messages of the fleet extension, by which keys change and a copied gateway is noticed.

Only a gateway that has joined an Onceward Cloud sends them. Each is signed whole, and counts in
one session only.
"""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from msgspec import UNSET, Meta, UnsetType

from onceward_plugins.cloudlink.wire.fields import (
    Authentication,
    Closed,
    Identifier,
    Nonce,
    Positive,
    Uuid,
    short_hash,
)
from onceward_plugins.cloudlink.wire.session import Binding, Bound, Uplink
from onceward_plugins.cloudlink.wire.signing import Members, Signer, key_bytes, verify

GONE_TOPIC = "up/fleet/gone"
"""Where the broker says, unsigned, that a gateway's connection has ended."""
REPORT = "fleet-report"
REPORT_SCHEMA = "onceward.cloudlink.fleet-report.v1"
NOTICE = "fleet-key-notice"

KeyIds = Annotated[tuple[Identifier, ...], Meta(max_length=64)]


class GatewayKey(Closed, frozen=True):
    """A gateway's public key, with the proof that the sender holds its private half."""

    public_key: Nonce
    proof: Authentication

    @classmethod
    def of(cls, seed: bytes, gateway_id: str) -> Self:
        """For the private key `seed`. The key's id follows from it."""
        public_key = Signer("", seed).public_key
        signer = Signer(f"gateway-{short_hash(public_key)[:8]}", seed)
        signature = signer.sign(_claim(public_key, gateway_id))["signature"]
        proof = Authentication(key_id=signer.key_id, algorithm="Ed25519", signature=signature)
        return cls(public_key=public_key, proof=proof)

    @property
    def key_id(self) -> str:
        """The id under which the gateway will sign."""
        return self.proof.key_id

    def verify(self, gateway_id: str) -> None:
        """Refuse it unless its private half signed it for this gateway."""
        keys = {self.key_id: key_bytes(self.public_key)}
        verify(keys, self.proof, _claim(self.public_key, gateway_id))


class FleetReport(Uplink, frozen=True, kw_only=True):
    """Which run of a gateway holds the session, which offer keys it trusts, and its next key."""

    schema: Literal["onceward.cloudlink.fleet-report.v1"]
    sequence: Positive
    run_id: Uuid
    offer_key_ids: KeyIds
    next_key: GatewayKey | UnsetType = UNSET

    def _signed(self, members: Members) -> Members:
        return _without(members, "message_authentication")


class KeyNotice(Bound, frozen=True):
    """The Cloud's newest offer key, and the keys that it holds for the gateway."""

    schema: Literal["onceward.cloudlink.fleet-key-notice.v1"]
    report_sequence: Positive
    number: Positive
    offer_key_id: Identifier
    offer_key: Nonce
    gateway_key_ids: KeyIds
    cloud_authentication: Authentication

    def verify(self, keys: Mapping[str, bytes], members: Members) -> None:
        verify(keys, self.cloud_authentication, _without(members, "cloud_authentication"))


def key_notice(
    binding: Binding,
    trusted: Signer,
    *,
    report_sequence: int,
    number: int,
    newest: Signer,
    gateway_key_ids: list[str],
) -> Members:
    """The answer to a fleet report. `trusted` signs it, and it names `newest` as key `number`."""
    notice = binding.message(
        NOTICE,
        "onceward.cloudlink.fleet-key-notice.v1",
        report_sequence=str(report_sequence),
        number=str(number),
        offer_key_id=newest.key_id,
        offer_key=newest.public_key,
        gateway_key_ids=gateway_key_ids,
    )
    return {**notice, "cloud_authentication": trusted.sign(notice)}


def _claim(public_key: str, gateway_id: str) -> Members:
    schema = "onceward.cloudlink.key-proof.v1"
    return {"schema": schema, "gateway_id": gateway_id, "public_key": public_key}


def _without(members: Members, name: str) -> Members:
    return {key: value for key, value in members.items() if key != name}
