"""Ingress, by which Home Assistant shows the console in its sidebar and says who is looking.

Its headers count only from the Supervisor's address, which other apps cannot take. They say who
someone is and not what they may do, so Home Assistant is asked that at each request.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from msgspec import Struct
from starlette.requests import Request

from onceward import Host, Refusal, Transaction
from onceward_plugins.app.settings import CONSOLE_PORT, GUEST_PORT, AppSettings
from onceward_plugins.http import Credential, HttpError, Portal
from onceward_plugins.wording import Wording

PREFIX = "ha"

_USER_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
_USUAL_MACHINE = "homeassistant.local"
_NAMES = "app.names"
_VISIT_MS = 3_600_000
"""A request after this long a pause is a new visit, which the audit records."""


class _User(Struct, frozen=True):
    name: str
    is_admin: bool


class Ingress(Portal, Wording):
    """Lets Home Assistant's administrators in as `ha:ID`, and knows their names."""

    sentences = {"app.opened": "{who} opened the console from Home Assistant."}

    def __init__(self, host: Host, settings: AppSettings) -> None:
        self._host = host
        self._settings = settings
        self._names: dict[str, str] = {}
        self._seen_at_ms: dict[str, int] = {}
        self._machine: str | None = None

    def load(self, tx: Transaction) -> None:
        """Recall the names of those who have come before."""
        self._names = tx.recall(_NAMES, dict[str, str]) or {}

    async def find_machine(self) -> None:
        """Ask for the machine's address, since the container's own is of no use to a guest."""
        self._machine = await self._ask("address", str | None) or _USUAL_MACHINE

    def prefix(self, request: Request, peer: str) -> str | None:
        # The watchdog calls from the same address, and names no path.
        is_supervisor = ip_address(peer) == ip_address(self._settings.ingress_address)
        return request.headers.get("x-ingress-path") if is_supervisor else None

    async def identify(self, request: Request) -> Credential:
        user_id = ",".join(request.headers.getlist("x-remote-user-id"))
        if not _USER_ID.fullmatch(user_id):
            self._host.audit_refusal("UNAUTHENTICATED")
            raise HttpError(403, "UNAUTHENTICATED", "Home Assistant did not say who you are.")
        # Short enough to read. Ids are random, and only an administrator ever acts under one.
        caller = f"{PREFIX}:{user_id[:8]}"
        try:
            user: _User | None = await self._ask("user", _User | None, user_id=user_id)
        except Refusal as refusal:
            detail = (
                f"{refusal.detail} So it cannot say whether you may come in. Reload in a moment."
            )
            raise HttpError(503, "PROVIDER_UNAVAILABLE", detail) from None
        if not (user and user.is_admin):
            self._host.audit_refusal("ROLE_DENIED", caller=caller)
            raise HttpError(403, "ROLE_DENIED", "Onceward is for Home Assistant's administrators.")
        if self._machine is None:
            with suppress(Refusal):
                await self.find_machine()
        name = " ".join(user.name.split())[:100] or caller
        self._note_visit(caller, name)
        return _credential(caller, name)

    def people(self) -> list[Credential]:
        return [_credential(caller, name) for caller, name in self._names.items()]

    def address(self, *, guest: bool) -> str:
        usual = GUEST_PORT if guest else CONSOLE_PORT
        return f"http://{self._machine or _USUAL_MACHINE}:{self._port(guest) or usual}"

    def is_closed(self, *, guest: bool) -> bool:
        return self._port(guest) is None

    async def names(self) -> Mapping[str, str]:
        return self._names

    async def _ask(self, reader: str, answer: Any, **query: str) -> Any:
        return await self._host.providers[self._settings.adapter].read(reader, answer, **query)

    def _port(self, guest: bool) -> int | None:
        return self._settings.guest_port if guest else self._settings.console_port

    def _note_visit(self, caller: str, name: str) -> None:
        now_ms = self._host.clock.now_ms()
        is_new = now_ms - self._seen_at_ms.get(caller, 0) > _VISIT_MS or self._names[caller] != name
        self._names[caller], self._seen_at_ms[caller] = name, now_ms

        def record(tx: Transaction) -> None:
            tx.remember(_NAMES, self._names)
            tx.audit("app.opened", who=caller)

        if is_new:
            # Not awaited: with a full disk, the console is where the owner learns of it.
            self._host.write_later(record)


def _credential(caller: str, name: str) -> Credential:
    return Credential(id=caller, caller=caller, role="admin", note=name)
