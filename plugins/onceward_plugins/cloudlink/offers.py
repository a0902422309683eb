"""Checks a signed offer from the Cloud, and submits it as a job.

An offer that is not provably the Cloud's, for this session, gets no answer and claims no id. Every
other check is the job's precondition. The gateway runs that after it has looked for a repeat, and
again just before sending, so a known job gets its stored receipt and a new one an honest refusal.
"""

from collections.abc import Awaitable, Mapping
from functools import partial

from anyio.abc import TaskGroup

from onceward import Host, Receipt, Refusal, Request, Transaction, target_identity
from onceward_plugins.cloudlink.mirror import Mirror
from onceward_plugins.cloudlink.offer_keys import OfferKeys
from onceward_plugins.cloudlink.outbox import MAX_RECEIPTS, Outbox, context_of
from onceward_plugins.cloudlink.pause import Pause
from onceward_plugins.cloudlink.session import LATEST_TIME_MS, Session
from onceward_plugins.cloudlink.settings import CloudSettings
from onceward_plugins.cloudlink.wire.control import POWER, CapabilityOffer, Offer
from onceward_plugins.cloudlink.wire.fields import plain_text
from onceward_plugins.cloudlink.wire.signing import Members, signed_offer, verify

PREFIX = "cloud"
MAX_AHEAD_MS = 300_000


class Offers:
    """The source of the `cloud:` jobs. It puts each one's receipt in the outbox."""

    def __init__(
        self,
        host: Host,
        settings: CloudSettings,
        keys: OfferKeys,
        outbox: Outbox,
        pause: Pause,
        mirrors: Mapping[str, Mirror],
    ) -> None:
        self.under_way = 0
        self._host = host
        self._keys = keys
        self._outbox = outbox
        self._pause = pause
        self._mirrors = mirrors
        self._source = host.add_source(PREFIX, self._on_final)
        host.add_grant_check(PREFIX, lambda grant: self.why_not_offered(grant.capability))
        self._unanswered: set[str] = set()
        self._answered: set[str] = set()
        self.reload(settings)

    def reload(self, settings: CloudSettings) -> None:
        self._settings = settings

    def can_carry(self, capability_id: str) -> bool:
        """Not with a secret field: the intent's digest, which is stored, would give it away."""
        capability = self._host.capabilities.get(capability_id)
        return bool(capability and not capability.secret_fields)

    def why_not_offered(self, capability_id: str) -> str | None:
        """Why no offer could ask for a capability, if so."""
        capability = self._host.capabilities.get(capability_id)
        if capability is None or not capability.takes_jobs or capability.id == POWER:
            return None
        if not self.can_carry(capability.id):
            return "An offer cannot carry a secret argument."
        if capability.id not in self._settings.offer_capabilities:
            return "It is not listed in `offer_capabilities`."
        return None

    def receive(
        self, tasks: TaskGroup, offer: Offer, members: Members, session: Session | None
    ) -> None:
        """Start the job, or raise `Refusal` for an offer that gets no answer."""
        settings, intent = self._settings, offer.intent
        extended = isinstance(offer, CapabilityOffer)
        if not settings.control or (extended and not settings.offer_capabilities):
            raise Refusal("CAPABILITY_DENIED", "Control is off.")
        keys = self._keys.valid_at(self._host.clock.now_ms())
        verify(keys, offer.cloud_authentication, *signed_offer(members))
        offer.check_session(session.binding if session else None)
        assert session
        offer.check_digest(members)
        if not self.can_carry(intent.capability_id):
            raise Refusal("CAPABILITY_DENIED", "The capability is unknown, or takes a secret.")
        # A job stays under way for a moment after its receipt is queued, and must count once.
        to_come = self.under_way - len(self._answered & self._unanswered)
        if to_come + len(self._outbox.waiting) >= MAX_RECEIPTS:
            raise Refusal("OUTBOX_FULL", "There is no room for another receipt.")
        target = intent.target
        issued_at_ms, expires_at_ms = int(offer.issued_at_ms), int(offer.expires_at_ms)
        request = Request(
            job_id=f"{PREFIX}:{offer.job_id}",
            caller=f"{PREFIX}:{intent.authorization.subject_id}",
            capability=intent.capability_id,
            # It needs no topology, so a repeated offer stays the same job.
            target=target_identity(target.integration_id, plain_text(target.entity_id)),
            arguments=members["intent"]["arguments"],
            # A backward window is left to the precondition, which has its own code for it.
            expires_at_ms=(
                min(expires_at_ms, LATEST_TIME_MS) if issued_at_ms <= expires_at_ms else None
            ),
            # An offer made again has a new issue time, but the old confirmation.
            issued_at_ms=min(issued_at_ms, int(intent.confirmation.confirmed_at_ms)),
            fingerprint=offer.intent_digest,
            context=context_of(members),
            precondition=partial(self._check, offer, session, keys),
        )
        self.under_way += 1
        self._unanswered.add(request.job_id)
        tasks.start_soon(self._follow, offer.job_id, self._source.submit(request))

    def _on_final(self, tx: Transaction, receipt: Receipt, context: bytes) -> None:
        self._outbox.add(tx, receipt, context)
        if receipt.job_id in self._unanswered:
            tx.after_commit(partial(self._answered.add, receipt.job_id))

    async def _follow(self, job_id: str, job: Awaitable[Receipt]) -> None:
        """A job that was new has just had its receipt queued. A repeat gets the same one again."""
        key = f"{PREFIX}:{job_id}"
        try:
            await job
            if key in self._answered:
                self._answered.remove(key)
            else:
                await self._outbox.repeat(job_id)
        except Refusal:
            pass  # The gateway has audited it. Any receipt would block the stream, or be false.
        finally:
            self.under_way -= 1
            self._unanswered.discard(key)

    def _check(self, offer: Offer, session: Session, keys: Mapping[str, bytes]) -> None:
        settings, intent = self._settings, offer.intent
        local_ms = self._host.clock.now_ms()
        self._check_times(offer, max(local_ms, session.now_ms()))
        key_id = offer.cloud_authentication.key_id
        if self._keys.valid_at(local_ms).get(key_id) != keys[key_id]:
            raise Refusal("AUTHENTICATION_INVALID", "The offer's key has been withdrawn.")
        if self._pause.current:
            raise Refusal("CONTROL_PAUSED", "The household has paused Cloud control.")
        listed = intent.capability_id in settings.offer_capabilities
        if not settings.control or (isinstance(offer, CapabilityOffer) and not listed):
            raise Refusal("CAPABILITY_DENIED", "The owner has not opened this to the Cloud.")
        mirror = self._mirrors.get(intent.target.integration_id)
        if not mirror:
            raise Refusal("REFERENCE_NOT_FOUND", "The gateway has no such integration.")
        mirror.check(intent.target)

    def _check_times(self, offer: Offer, now_ms: int) -> None:
        settings, confirmation = self._settings, offer.intent.confirmation
        offer.check_expiry(now_ms)
        if offer.issued_at_ms > now_ms + MAX_AHEAD_MS:
            raise Refusal("INVALID_EXPIRY_WINDOW", "It was issued in the future.")
        if offer.expires_at_ms - offer.issued_at_ms > settings.max_offer_lifetime_s * 1000:
            raise Refusal("OFFER_LIFETIME_EXCEEDED", "It lasts longer than max_offer_lifetime_s.")
        offer.check_confirmation()
        if now_ms - confirmation.confirmed_at_ms > settings.max_confirmation_age_s * 1000:
            raise Refusal("CONFIRMATION_EXPIRED", "It is older than max_confirmation_age_s.")
