"""The device that an ESPHome adapter remembers, by name and MAC.

An address means the device that first answered there, until the owner accepts another.
"""

from msgspec import Struct

from onceward import AdapterHost, OncewardError, Refusal, Transaction


class Badge(Struct, frozen=True):
    """The name and MAC by which a device is recognised."""

    name: str
    mac: str

    def __str__(self) -> str:
        return f"{self.name} ({self.mac})"


class KnownDevice:
    """The device that the adapter stands for, and any stranger that answers in its place."""

    def __init__(self, host: AdapterHost) -> None:
        self._host = host
        # This key and the audit kinds are stored, so they keep their older word.
        self._key = f"esphome.pin.{host.name}"
        self._known: Badge | None = None
        self._stranger: Badge | None = None

    async def load(self) -> None:
        """Recall the known device from the data folder."""
        self._known = await self._host.read(lambda tx: tx.recall(self._key, Badge))

    async def admit(self, badge: Badge) -> None:
        """Raise unless this is the known device. The first one is remembered, durably."""
        if self._known is None:
            await self._store(badge, "device.pinned")
        if badge == self._known:
            self._stranger = None
            return
        if badge != self._stranger:
            self._stranger = badge
            self._host.audit_refusal("DEVICE_REPLACED", mac=badge.mac)
        raise OncewardError(
            f"DEVICE_REPLACED: {badge} answers in place of {self._known}, and gets nothing. If "
            f"it is the replacement, run `onceward esphome accept {self._host.name} {badge.mac}`. "
            "With no terminal, give the adapter a new name, and grant its targets anew."
        )

    async def accept(self, mac: str) -> Badge:
        """The owner names the MAC, so that a third device cannot slip in meanwhile."""
        badge = self._stranger
        if badge is None:
            raise Refusal("DEVICE_NOT_FOUND", f"No other device has answered as {self._host.name}.")
        if mac.strip().lower().replace("-", ":") not in (badge.mac, badge.mac.replace(":", "")):
            raise Refusal("DEVICE_NOT_FOUND", f"The device that answers is {badge}, not that one.")
        await self._store(badge, "device.repinned")
        self._stranger = None
        return badge

    async def _store(self, badge: Badge, kind: str) -> None:
        was = self._known.mac if self._known else None

        def store(tx: Transaction) -> None:
            tx.remember(self._key, badge)
            tx.audit(kind, adapter=self._host.name, mac=badge.mac, was=was)
            tx.after_commit(lambda: setattr(self, "_known", badge))

        await self._host.write(store)
