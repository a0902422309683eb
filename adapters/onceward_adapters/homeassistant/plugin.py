"""The adapter `homeassistant`.

It is ready only while its picture of the home is whole and live.
"""

from collections.abc import Iterable
from contextlib import aclosing

import anyio

from onceward import (
    Adapter,
    AdapterHost,
    Finding,
    Located,
    Operation,
    Outcome,
    Refusal,
    Target,
    hookimpl,
)
from onceward_adapters.homeassistant import boundary, diagnosis, discovery_prefix
from onceward_adapters.homeassistant.actions import STANDARD_ACTIONS
from onceward_adapters.homeassistant.asking import admin_required, disconnected
from onceward_adapters.homeassistant.installation import Installation
from onceward_adapters.homeassistant.matter_locks import MatterLocks
from onceward_adapters.homeassistant.mirror import Mirror
from onceward_adapters.homeassistant.readers import Readers
from onceward_adapters.homeassistant.rest import Rest
from onceward_adapters.homeassistant.session import Session
from onceward_adapters.homeassistant.settings import HomeAssistantSettings
from onceward_adapters.homeassistant.websocket import LinkError, open_websocket
from onceward_adapters.homeassistant.zwave_locks import UserCodeLocks, UserCredentialLocks
from onceward_adapters.redial import Redial

onceward_api = 1

_LOCK_KINDS = (
    UserCodeLocks,
    UserCredentialLocks,
    MatterLocks,
)


class HomeAssistant(Adapter[HomeAssistantSettings]):
    """Offers the entities of one Home Assistant as targets."""

    kind = "home-assistant"
    settings_type = HomeAssistantSettings
    reloadable = ("token_file", "ca_file", "transport", "max_message_mb", "discovery_prefix")

    def __init__(self, host: AdapterHost, settings: HomeAssistantSettings) -> None:
        super().__init__(host, settings)
        self.timeout_s = settings.timeout_s
        self._mirror = Mirror(host)
        self._session: Session | None = None
        self._actions = STANDARD_ACTIONS
        self._applied = settings
        self._redial = Redial(host)
        Readers(host, self._mirror, self._live_session)
        Installation(host, self._live_session)
        self._locks = [kind(host.name, self._mirror, self._live_session) for kind in _LOCK_KINDS]
        for kind in self._locks:
            host.contribute(kind)

    def check(self, target: Target, operation: Operation) -> None:
        session = self._session
        # Without a connection, what was last known gives the right reason for a refusal.
        self._actions = session.actions if session else self._actions
        boundary.check(target, operation, self._actions, self.settings.discovery_prefix)
        if session and not session.is_admin and boundary.needs_admin(operation):
            raise admin_required(operation.name)

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        try:
            for kind in self._locks:
                if (target.traits.kind, target.traits.origin) == ("lock", kind.integration):
                    operation = await kind.prepare(Located(self.host.provider, target), operation)
                    self.check(target, operation)
            if operation.name == boundary.PUBLISH:
                await discovery_prefix.check_unused(self._live_session(), operation.data["topic"])
            session = self._live_session()
        except Refusal as refusal:
            return Outcome.not_sent(refusal.detail, refusal.code)
        with self._redial.calling():
            return await session.invoke(target, operation)

    async def reloaded(self) -> None:
        # A reload is also how the owner ends a long pause, or has REST tried again.
        if (
            self._session is None
            or self._session.rest_was_refused
            or self._applied != self.settings
        ):
            self._redial.again()

    async def findings(self, *, probe: bool) -> Iterable[Finding]:
        if self._session is None:
            return ()
        return await diagnosis.findings(self.host.name, self._session, probe=probe)

    async def run(self) -> None:
        await self._redial.run(self._stay_connected)

    async def _stay_connected(self) -> None:
        settings = self._applied = self.settings
        try:
            tls = settings.tls()
        except ValueError as error:
            raise LinkError(f"ca_file: {error}.") from None
        async with (
            open_websocket(settings, tls) as socket,
            aclosing(Rest(settings, tls)) as rest,
            anyio.create_task_group() as tasks,
        ):
            session = Session(self.host, self._mirror, socket, rest, settings.transport)
            tasks.start_soon(socket.listen, session.on_event)
            try:
                await session.load()
                self._session = session
                self.host.set_status(True, f"Connected to Home Assistant {session.config.version}.")
                await session.follow()
            finally:
                self._session = None

    def _live_session(self) -> Session:
        if self._session is None:
            raise disconnected()
        return self._session


@hookimpl
def register_adapter() -> type[HomeAssistant]:
    """Offer the adapter to the gateway."""
    return HomeAssistant
