"""Sends the manifest, which tells the Cloud which extensions and capabilities are on.

It keeps to one stream and one epoch, since any other can lock a gateway out.
"""

import platform
import re
from collections.abc import Collection
from functools import cache
from importlib.metadata import version

from onceward_plugins.cloudlink.session import Session
from onceward_plugins.cloudlink.wire import integration
from onceward_plugins.cloudlink.wire.envelope import Delivery, business_digest, manifest_checksum
from onceward_plugins.cloudlink.wire.messages import MANIFEST
from onceward_plugins.cloudlink.wire.signing import Members

_STREAM = "manifest"
_SYSTEMS = {"Darwin": "macos", "FreeBSD": "freebsd", "Windows": "windows"}


class ManifestSender:
    """Tells the Cloud, within one session, what the gateway speaks."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._declared: tuple[list[str], list[str]] | None = None
        self._position: int = sum(
            cursor.acknowledged_position
            for cursor in session.accepted.resume
            if (cursor.stream_id, cursor.stream_epoch) == (_STREAM, 1)
        )

    async def declare(self, extensions: Collection[str], capabilities: Collection[str]) -> bool:
        """Return once the Cloud holds this, or with False if it will not take it."""
        wanted = sorted({integration.EXTENSION, *extensions}), sorted(set(capabilities))
        if wanted == self._declared:
            return True
        self._declared = wanted
        self._position += 1
        manifest = {**_runtime(), "protocols": wanted[0], "capabilities": wanted[1]}
        manifest["checksum"] = {"algorithm": "sha256", "digest": manifest_checksum(manifest)}
        payload = {"observed_at_ms": str(self._session.heard_ms), "manifest": manifest}
        return await self._session.deliver(
            Delivery(
                kind=MANIFEST,
                stream_id=_STREAM,
                epoch=1,
                position=self._position,
                batch_id=f"manifest-{self._position}",
                sent_at_ms=self._session.heard_ms,
                digest=business_digest(MANIFEST, payload),
                payload=payload,
            )
        )


@cache
def _runtime() -> Members:
    system = _SYSTEMS.get(platform.system(), "linux")
    return {
        "schema_version": 1,
        "composition": "onceward",
        "aether_version": ".".join(re.findall(r"\d+", version("onceward"))[:3]),
        "target_triple": f"{platform.machine() or 'unknown'}-unknown-{system}",
        "target_os": system,
        "services": ["gateway"],
        "cargo_features": [],
    }
