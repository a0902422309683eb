"""The routes under `/v1/grants`, for an admin alone, and the controls behind `onceward grants`."""

from collections.abc import Iterator
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import Host
from onceward_plugins.console.grant_forms import Typed, typed_limits
from onceward_plugins.console.grant_views import GrantSetView
from onceward_plugins.console.owner_grants import (
    AddedGrant,
    NewGrant,
    OwnerGrants,
    capability_named,
)
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Reply, Web

_COMMAND = "command"


class Which(Struct, frozen=True):
    """Current grants, or else ended ones."""

    ended: bool = False


class GrantList(Struct, frozen=True):
    """Grants from every source, newest first."""

    grants: list[GrantSetView]


class GrantApi:
    """The handlers of the routes and the controls."""

    def __init__(self, host: Host, grants: OwnerGrants) -> None:
        self._host = host
        self._grants = grants

    def register(self, web: Web) -> None:
        """Add them to the web server and the gateway."""
        web.add_route("GET", "/v1/grants", self.list_grants, roles=("admin",))
        web.add_route("POST", "/v1/grants", self.add_grant, roles=("admin",))
        web.add_route("DELETE", "/v1/grants/{grant_id:path}", self.revoke_grant, roles=("admin",))
        self._host.add_control("console.grants", self._list_with_limits)
        self._host.add_control("console.grants.add", self._add_typed)
        self._host.add_control("console.grants.revoke", self._revoke)

    async def list_grants(self, query: Which) -> GrantList:
        """List the current grants, or the ended ones. Secret values are never shown."""
        return GrantList(await self._grants.all(query.ended))

    async def add_grant(self, call: Call, body: NewGrant) -> Reply[AddedGrant]:
        """Make a grant. A repeat gets the one that is stored."""
        added = await self._grants.add(body, call.caller)
        return Reply(added, 201 if added.is_new else 200)

    async def revoke_grant(
        self, call: Call, grant_id: Annotated[str, Meta(max_length=500)]
    ) -> GrantSetView:
        """End a grant for good."""
        return await self._grants.revoke(grant_id, call.caller)

    async def _list_with_limits(self, ended: bool) -> tuple[list[GrantSetView], list[str]]:
        views, words = await self._grants.all(ended), await PageWords.now(self._host)
        return views, ["; ".join(_limits(each, words)) for each in views]

    async def _add_typed(self, grant: NewGrant, typed: dict[str, Typed]) -> AddedGrant:
        arguments = typed_limits(capability_named(self._host, grant.capability), typed)
        return await self._grants.add(replace(grant, arguments=arguments), _COMMAND)

    async def _revoke(self, id: str) -> GrantSetView:
        return await self._grants.revoke(id, _COMMAND)


def _limits(view: GrantSetView, words: PageWords) -> Iterator[str]:
    if view.hours:
        yield words.hours(view.hours)
    for word, at_ms in (("from", view.starts_at_ms), ("until", view.ends_at_ms)):
        if at_ms is not None:
            yield f"{word} {words.detail('starts_at_ms', at_ms)}"
    if view.max_uses:
        yield f"used {view.used} of {view.max_uses}"
    if view.rate:
        yield f"at most {view.rate.uses} in {view.rate.per_s} s"
