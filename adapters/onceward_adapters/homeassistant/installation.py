"""Readers about Home Assistant itself: its users, and its machine's address.

Each answers only what it was asked, so no plugin is handed a list of the users.
"""

from collections.abc import Callable
from ipaddress import IPv4Address
from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward import AdapterHost, Refusal
from onceward_adapters.homeassistant.asking import as_admin, ask
from onceward_adapters.homeassistant.session import Session

_ADMIN_GROUP = "system-admin"


class _User(Struct, frozen=True):
    id: str
    name: str | None
    is_owner: bool
    is_active: bool
    system_generated: bool
    group_ids: list[str]


class _Address(Struct, frozen=True):
    address: str


class _Interface(Struct, frozen=True):
    enabled: bool
    default: bool
    ipv4: list[_Address]


class _Network(Struct, frozen=True):
    adapters: list[_Interface]


class Installation:
    """Registers the readers `user` and `address`."""

    def __init__(self, host: AdapterHost, session: Callable[[], Session]) -> None:
        self._session = session
        host.add_reader("user", self.user)
        host.add_reader("address", self.address)

    async def user(self, user_id: Annotated[str, Meta(max_length=64)]) -> dict[str, Any] | None:
        """One person's name and whether they are an administrator, unless they cannot sign in."""
        session = as_admin(self._session(), "its users")
        failed = Refusal("PROVIDER_UNAVAILABLE", "Home Assistant could not list its users.")
        users = await ask(session, "its users", {"type": "config/auth/list"}, list[_User], failed)
        for each in users:
            if each.id == user_id and each.is_active and not each.system_generated:
                is_admin = each.is_owner or _ADMIN_GROUP in each.group_ids
                return {"name": each.name or "", "is_admin": is_admin}
        return None

    async def address(self) -> str | None:
        """The IPv4 address of Home Assistant's machine on the home network, if it has one."""
        session = as_admin(self._session(), "its network")
        failed = Refusal("PROVIDER_UNAVAILABLE", "Home Assistant could not describe its network.")
        network = await ask(session, "its network", {"type": "network"}, _Network, failed)
        for interface in sorted(network.adapters, key=lambda each: not each.default):
            for each in interface.ipv4 if interface.enabled else ():
                found = IPv4Address(each.address)
                if not (found.is_loopback or found.is_link_local):
                    return each.address
        return None
