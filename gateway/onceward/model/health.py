"""How the gateway and its parts are doing, in words for the owner."""

from typing import Literal

from msgspec import Struct


class Finding(Struct, frozen=True):
    """One result of a diagnosis. Unless it is `ok`, `advice` says what to do."""

    level: Literal["ok", "warning", "error"]
    subject: str
    detail: str
    advice: str = ""
    kind: str = ""
    """Which kind of notice tells of it, such as `down` for a link or a feed that is down."""


class Status(Struct, frozen=True, kw_only=True):
    """One adapter or service. `type` names its plugin, and `detail` says why it is not ready."""

    name: str
    role: Literal["adapter", "service"]
    type: str
    ready: bool
    detail: str


class Health(Struct, frozen=True, kw_only=True):
    """The gateway as a whole, and each part. `detail` says why it is not ready."""

    ready: bool
    """Whether a job could act now: the database takes writes and some adapter is connected."""
    detail: str
    clock_in_doubt: bool
    parts: tuple[Status, ...]
