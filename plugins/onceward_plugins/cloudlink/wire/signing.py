"""Digests and Ed25519 signatures, and which members of each message are signed.

A signature is over the canonical bytes themselves, never over their hash.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

from nacl.exceptions import BadSignatureError
from nacl.signing import SigningKey, VerifyKey

from onceward import Refusal, canonical_json
from onceward_plugins.cloudlink.wire.fields import Authentication, base64url, from_base64url

Members = dict[str, Any]


def key_bytes(text: str) -> bytes:
    """A seed or a public key. Raises ValueError, which never quotes it."""
    if not re.fullmatch(r"[A-Za-z0-9_-]{43}=?", text):
        raise ValueError("a key is 32 bytes in base64url: 43 letters, digits, - and _")
    return from_base64url(text)


def digest(value: Any) -> str:
    """The SHA-256 of a value's canonical JSON, as the wire writes it."""
    return "sha256:" + hashlib.sha256(canonical_json(value)).hexdigest()


class Signer:
    """A private key, with the id under which the other side knows it."""

    def __init__(self, key_id: str, seed: bytes) -> None:
        self.key_id = key_id
        self._key = SigningKey(seed)
        self.public_key = base64url(bytes(self._key.verify_key))

    def sign(self, signed: Members) -> dict[str, str]:
        """The signature of these members' canonical JSON, as the wire writes it."""
        signature = base64url(self._key.sign(canonical_json(signed)).signature)
        return {"key_id": self.key_id, "algorithm": "Ed25519", "signature": signature}


def verify(keys: Mapping[str, bytes], proof: Authentication, *candidates: Members) -> None:
    """Pass if `proof` signs one of the candidates with the key that it names."""
    key = keys.get(proof.key_id)
    signature = from_base64url(proof.signature)
    # Set trailing bits would give one signature several spellings.
    if key and base64url(signature) == proof.signature:
        for signed in candidates:
            try:
                VerifyKey(key).verify(canonical_json(signed), signature)
            except BadSignatureError:
                continue
            return
    raise Refusal("AUTHENTICATION_INVALID", "No key that is valid now made this signature.")


def signed_challenge(challenge: Members) -> Members:
    names = ("gateway_id", "challenge_id", "cloud_nonce", "issued_at_ms", "expires_at_ms")
    return {
        "schema": "aether.cloudlink.session-challenge-signing.v1alpha1",
        **{name: challenge[name] for name in names},
    }


def signed_hello(hello: Members, cloud_nonce: str) -> Members:
    names = ("gateway_id", "gateway_key_id", "challenge_id", "client_nonce", "resume")
    return {
        "schema": "aether.cloudlink.session-establishment-signing.v1alpha1",
        "credential_id": hello["credential_binding"]["credential_id"],
        "credential_generation": hello["credential_binding"]["generation"],
        "cloud_nonce": cloud_nonce,
        "offered_protocol_versions": hello["offered_protocol_versions"],
        **{name: hello[name] for name in names},
    }


def signed_uplink(uplink: Members) -> Members:
    """Of an envelope or a heartbeat."""
    place = uplink.get("delivery", {})
    return {
        "schema": "aether.cloudlink.uplink-signing.v1alpha1",
        "gateway_id": uplink["gateway_id"],
        "credential_generation": uplink["credential_generation"],
        "session_id": uplink["session_id"],
        "session_epoch": uplink["session_epoch"],
        "message_kind": uplink["message_kind"],
        "sent_at_ms": uplink["sent_at_ms" if place else "observed_at_ms"],
        "expires_at_ms": uplink.get("expires_at_ms"),
        "stream_id": place.get("stream_id"),
        "stream_epoch": place.get("stream_epoch"),
        "position": place.get("position"),
        "batch_id": place.get("batch_id"),
        "business_digest": place.get("digest"),
    }


def signed_offer(offer: Members) -> list[Members]:
    """What the real Cloud signs, and then what its contract says that it should."""
    signed = {name: value for name, value in offer.items() if name != "cloud_authentication"}
    return [signed, {**signed, "schema": signed["schema"].replace("-offer.", "-offer-signing.")}]
