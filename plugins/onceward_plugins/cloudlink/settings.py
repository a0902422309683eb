"""The settings under `[plugins.cloudlink]`.

A table that loads can be used, because every key in it has been parsed.
"""

from collections.abc import Hashable, Mapping
from datetime import UTC
from typing import Annotated, Any, Literal

from msgspec import Meta

from onceward import SecretFile, Settings, parse_time_ms
from onceward_adapters.mqtt import BrokerSettings
from onceward_plugins.cloudlink.wire.control import CapabilityId
from onceward_plugins.cloudlink.wire.fields import UUID, Identifier, LongIdentifier
from onceward_plugins.cloudlink.wire.signing import Signer, key_bytes

_NAME = Meta(description="Use letters, digits, dots, colons, - and _, as the Cloud has it.")
_SEGMENT = r"[A-Za-z0-9._-]+"


class TimedKey(Settings, frozen=True):
    """A public key of the Cloud's that is valid only from a start or until an end."""

    key: str
    starts_at: Any = None
    ends_at: Any = None


CloudKeys = Annotated[dict[Annotated[Identifier, _NAME], str | TimedKey], Meta(max_length=32)]
Patterns = Annotated[tuple[Annotated[str, Meta(max_length=320)], ...], Meta(max_length=2048)]
Seconds = Annotated[float, Meta(ge=0.01, le=600)]
Limit = Annotated[int, Meta(ge=1, le=366 * 86_400)]


class Keyring:
    """The Cloud's public keys for one purpose."""

    def __init__(self, keys: Mapping[str, str | TimedKey]) -> None:
        self._keys: dict[str, tuple[bytes, int, int | None]] = {}
        for key_id, written in keys.items():
            timed = TimedKey(key=written) if isinstance(written, str) else written
            try:
                starts_at_ms, ends_at_ms = (
                    None if moment is None else parse_time_ms(moment, UTC)
                    for moment in (timed.starts_at, timed.ends_at)
                )
                if ends_at_ms is not None and ends_at_ms <= (starts_at_ms or 0):
                    raise ValueError("it ends before it starts")
                self._keys[key_id] = key_bytes(timed.key.strip()), starts_at_ms or 0, ends_at_ms
            except ValueError as error:
                raise ValueError(f"{key_id}: {error}") from None

    def valid_at(self, now_ms: int) -> dict[str, bytes]:
        return {
            key_id: key
            for key_id, (key, starts_at_ms, ends_at_ms) in self._keys.items()
            if starts_at_ms <= now_ms and (ends_at_ms is None or now_ms < ends_at_ms)
        }


class CloudSettings(BrokerSettings, frozen=True, kw_only=True):
    prefix: Annotated[
        str,
        Meta(
            pattern=rf"^{_SEGMENT}(/{_SEGMENT})*\Z",
            max_length=256,
            description="Give the Cloud's topic prefix, such as aether, with no / at either end.",
        ),
    ] = "aether"
    gateway_id: Annotated[
        str,
        Meta(pattern=rf"^{UUID}\Z", description="Give the gateway's UUID, in lower case."),
    ]
    credential_id: Annotated[LongIdentifier, _NAME]
    credential_generation: Annotated[int, Meta(ge=1, le=2**63 - 1)] = 1
    mode: Literal["gateway-signed", "trusted-connector"] = "gateway-signed"
    key_id: Annotated[Identifier, _NAME] | None = None
    key_file: (
        Annotated[SecretFile, Meta(description="`onceward cloudlink new-key FILE` makes one.")]
        | None
    ) = None
    session_keys: CloudKeys = {}
    offer_keys: CloudKeys = {}
    expose: Patterns | None = None
    fleet: bool = False
    control: bool = False
    offer_capabilities: Annotated[tuple[CapabilityId, ...], Meta(max_length=64)] = ()
    max_offer_lifetime_s: Limit = 3600
    max_confirmation_age_s: Limit = 900
    handshake_retry_s: Seconds = 15.5
    resend_s: Seconds = 2.0
    coalesce_s: Seconds = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        signs = self.mode == "gateway-signed"
        if (
            signs or self.fleet or self.control or self.key_id or self.key_file
        ) and not self.signer():
            raise ValueError("set both key_id and key_file: the gateway signs what it sends")
        for name in ("session_keys", "offer_keys"):
            try:
                Keyring(getattr(self, name))
            except ValueError as error:
                raise ValueError(f"{name}.{error}") from None
        for pattern in self.expose or ():
            if not all(pattern.partition("/")):
                raise ValueError(f"expose: write {pattern!r} as adapter/name, like home/light.*")

    def signer(self) -> Signer | None:
        if not (self.key_id and self.key_file):
            return None
        try:
            return Signer(self.key_id, key_bytes(self.key_file.text))
        except ValueError as error:
            raise ValueError(f"key_file: {self.key_file.path} holds no key: {error}") from None

    @property
    def identity(self) -> Hashable:
        """What a connection and its sessions are made with. A change needs new ones."""
        return (
            self.login,
            self.prefix,
            self.mode,
            # An Onceward Cloud takes a new key within a session, so no offer meets a gap.
            self.fleet or (self.key_id, self.key_file),
            self.credential_id,
            self.credential_generation,
            bool(self.offer_capabilities),
        )
