"""One reference Cloud's terms, whose keys all follow from a seed."""

import hmac
from dataclasses import dataclass, field

from onceward_cloud import rules
from onceward_plugins.cloudlink.wire import Signer


@dataclass(kw_only=True)
class Terms(rules.Terms):
    """One Cloud's settings, with the signers that follow from its seed."""

    url: str
    prefix: str
    seed: bytes
    session_signer: Signer = field(init=False)

    def __post_init__(self) -> None:
        self.session_signer = self.signer("cloud-session-1")
        self.offer_signer = self.signer("cloud-offer-1")

    def derive(self, purpose: str) -> bytes:
        """Every key follows from the seed, so a Cloud that is started again needs only that."""
        return hmac.digest(self.seed, purpose.encode(), "sha256")

    def signer(self, key_id: str) -> Signer:
        return Signer(key_id, self.derive(key_id))
