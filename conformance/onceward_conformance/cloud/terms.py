"""The keys, clock and limits that one reference Cloud uses with all of its gateways."""

import hmac
import time
from dataclasses import dataclass

from onceward_plugins.cloudlink.wire.signing import Signer

CREDENTIAL_ID = "credential-1"


@dataclass(kw_only=True)
class Terms:
    """One Cloud's settings, with the signers that follow from its seed."""

    url: str
    prefix: str
    heartbeat_interval_ms: int
    requests_per_minute: int | None
    trusted_connector: bool
    seed: bytes
    clock_offset_ms: int = 0

    def __post_init__(self) -> None:
        self.session_signer = self.signer("cloud-session-1")
        self.offer_signer = self.signer("cloud-offer-1")

    def now_ms(self) -> int:
        return time.time_ns() // 1_000_000 + self.clock_offset_ms

    def derive(self, purpose: str) -> bytes:
        """Every key follows from the seed, so a Cloud that is started again needs only that."""
        return hmac.digest(self.seed, purpose.encode(), "sha256")

    def signer(self, key_id: str) -> Signer:
        return Signer(key_id, self.derive(key_id))
