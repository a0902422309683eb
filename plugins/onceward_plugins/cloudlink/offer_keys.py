"""The Cloud's keys that may sign an offer: those in the file, and those that succeeded them.

A key is learned only from a notice that the newest trusted key signed, with a higher number than
any before. The owner has the last word: a change to `offer_keys` forgets all that was learned.
"""

from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from onceward import Host, Transaction
from onceward_plugins.cloudlink.settings import CloudSettings, Keyring
from onceward_plugins.cloudlink.wire.fleet import KeyNotice
from onceward_plugins.cloudlink.wire.signing import digest, key_bytes

GRACE_MS = 60_000
"""How long a key lasts once the Cloud has stopped using it, for the offers under way."""

_FACT = "cloudlink.offer_keys"


class _Learned(Struct, frozen=True):
    basis: str = ""
    """The digest of the settings that it followed from."""
    number: int = 0
    newest: str = ""
    keys: dict[str, str] = {}
    ends_at_ms: dict[str, int] = {}


class OfferKeys:
    """Says which keys are valid, and follows the Cloud's rotations."""

    def __init__(self, host: Host, settings: CloudSettings) -> None:
        self._host = host
        self._stored = _Learned()
        self.reload(settings)

    def reload(self, settings: CloudSettings) -> None:
        self._file = Keyring(settings.offer_keys)
        self._basis = digest([settings.gateway_id, msgspec.to_builtins(settings.offer_keys)])
        self._file_ids = set(settings.offer_keys)

    def load(self, tx: Transaction) -> None:
        self._stored = tx.recall(_FACT, _Learned) or _Learned()

    def valid_at(self, now_ms: int) -> dict[str, bytes]:
        learned, keys = self._learned, self._file.valid_at(now_ms)
        keys.update((key_id, key_bytes(key)) for key_id, key in learned.keys.items())
        ends = learned.ends_at_ms
        return {key_id: key for key_id, key in keys.items() if now_ms < ends.get(key_id, 2**63)}

    async def follow(self, notice: KeyNotice) -> bool:
        """Act on a notice whose signature is valid. Returns whether it brought a new key."""
        old, signer_id = self._learned, notice.cloud_authentication.key_id
        now_ms = self._host.clock.now_ms()
        valid = self.valid_at(now_ms)
        if notice.number > old.number and old.newest in ("", signer_id):
            kept = {key_id: key for key_id, key in old.keys.items() if key_id in valid}
            new = replace(
                old,
                number=int(notice.number),
                newest=notice.offer_key_id,
                keys={**kept, notice.offer_key_id: notice.offer_key},
                ends_at_ms={
                    key_id: at_ms
                    for key_id, at_ms in old.ends_at_ms.items()
                    if key_id in kept or key_id in self._file_ids
                },
            )
            if notice.offer_key_id in valid:
                return False
        elif signer_id == old.newest:
            # Only now is it certain that the Cloud knows that the newest key has arrived.
            ending = dict.fromkeys(valid.keys() - {old.newest}, now_ms + GRACE_MS)
            new = replace(old, ends_at_ms=ending | old.ends_at_ms)
        else:
            return False
        if new != old:
            await self._host.write(partial(self._store, new, new.number != old.number))
        return new.number != old.number

    @property
    def _learned(self) -> _Learned:
        return self._stored if self._stored.basis == self._basis else _Learned(self._basis)

    def _store(self, learned: _Learned, is_new_key: bool, tx: Transaction) -> None:
        tx.remember(_FACT, learned)
        if is_new_key:
            tx.audit("cloudlink.offer_key_learned", key_id=learned.newest)
        tx.after_commit(partial(setattr, self, "_stored", learned))
