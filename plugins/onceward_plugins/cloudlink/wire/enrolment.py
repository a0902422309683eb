"""The invitation, and the one exchange over HTTP by which a gateway joins an Onceward Cloud.

The Cloud's keys come from the invitation and never from the answer, which one of them must sign.
"""

from typing import Annotated, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from onceward import Refusal
from onceward_plugins.cloudlink.wire.fields import (
    Authentication,
    Closed,
    Identifier,
    LongIdentifier,
    Nonce,
    Uuid,
    base64url,
    convert,
    from_base64url,
)
from onceward_plugins.cloudlink.wire.fleet import GatewayKey
from onceward_plugins.cloudlink.wire.signing import Members, Signer, key_bytes, verify

_MARK = "onceward1."
_MAX_CHARACTERS = 4096


class Invitation(Closed, frozen=True, kw_only=True, array_like=True):
    """Lets one gateway join, and tells it where the Cloud is and which keys are the Cloud's."""

    url: Annotated[str, Meta(pattern=r"^https?://[!-~]+\Z", max_length=300)]
    gateway_id: Uuid
    secret: Nonce
    session_key_id: Identifier
    session_key: Nonce
    offer_key_id: Identifier
    offer_key: Nonce

    def __repr__(self) -> str:
        return f"Invitation({self.gateway_id})"

    def text(self) -> str:
        """One word to hand to the gateway's owner. It is a secret until it is used."""
        return _MARK + base64url(msgspec.json.encode(self))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read one, even if a mail program has wrapped or quoted it. Raises `Refusal`."""
        word = "".join(text[:_MAX_CHARACTERS].split()).strip("\ufeff\"'`<>“”.")
        try:
            if not word.startswith(_MARK):
                raise ValueError
            return msgspec.json.decode(from_base64url(word.removeprefix(_MARK)), type=cls)
        except ValueError:
            detail = f"This is not a whole invitation. Copy all of it, from {_MARK} to its end."
            raise Refusal("INVALID_INVITATION", detail) from None


class JoinRequest(Closed, frozen=True):
    """An invitation's secret, and the gateway's own public key."""

    secret: Nonce
    key: GatewayKey

    def __repr__(self) -> str:
        return "JoinRequest(...)"


class Enrolment(Closed, frozen=True, kw_only=True):
    """What a gateway needs to reach the Cloud's broker."""

    name: Identifier
    gateway_id: Uuid
    public_key: Nonce
    credential_id: LongIdentifier
    broker_url: str
    prefix: str
    broker_authority: str | None = None
    """The PEM certificates that the broker's own rests on, if they are not the system's."""
    username: str | None = None
    password: str | None = None
    signature: Authentication | None = None

    def __repr__(self) -> str:
        return f"Enrolment({self.gateway_id})"

    def signed(self, session_signer: Signer) -> Self:
        """With the Cloud's signature."""
        return replace(self, signature=convert(session_signer.sign(self._claim()), Authentication))

    def verify(self, invitation: Invitation, public_key: str) -> None:
        """Refuse it unless the invitation's Cloud made it for this gateway's key."""
        meant = (self.gateway_id, self.public_key) == (invitation.gateway_id, public_key)
        if not (self.signature and meant):
            raise Refusal("AUTHENTICATION_INVALID", "The answer is not for this gateway.")
        keys = {invitation.session_key_id: key_bytes(invitation.session_key)}
        verify(keys, self.signature, self._claim())

    def _claim(self) -> Members:
        members = msgspec.to_builtins(replace(self, signature=None))
        return {"schema": "onceward.cloudlink.enrolment.v1", **members}
