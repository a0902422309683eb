"""Listing, making and revoking grants, for the console's form, the API and the commands alike.

Asking for the same grant twice gives no more than asking once. The file's own are only listed.
"""

import secrets
from collections.abc import Iterator
from datetime import tzinfo
from typing import Annotated, Any

from msgspec import Meta, Struct
from msgspec.structs import replace

from onceward import (
    Capability,
    Finding,
    Grant,
    GrantSet,
    Host,
    Rate,
    Refusal,
    StoredGrantSet,
    Transaction,
    parse_time_ms,
)
from onceward_plugins.console.contributions import GrantedElsewhere
from onceward_plugins.console.grant_views import (
    OVER,
    GrantSetView,
    state_of,
    view_of,
    with_obstacles,
)
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Web

PREFIX = "console:"
MAX_GRANTS = 1000
KEEP_ENDED = 200
_MAX_VALUES = 200

Name = Annotated[str, Meta(max_length=320)]
Uses = Annotated[int, Meta(ge=1, le=10**9)]
Note = Annotated[str, Meta(max_length=500)]
Targets = Annotated[list[Name], Meta(max_length=500)]


class NewGrant(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A grant, with the keys that it would have in the configuration file."""

    who: Name
    capability: Name
    targets: Targets
    arguments: dict[str, Any] = {}
    starts_at: str | None = None
    ends_at: str | None = None
    hours: str | Annotated[list[str], Meta(min_length=1)] | None = None
    max_uses: Uses | None = None
    rate: Rate | None = None
    ask: bool = False
    note: Note = ""
    name: Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z")] | None = None
    """With it, a repeat finds the grant even after that is used up."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # A listed value may be a secret.


class AddedGrant(GrantSetView, frozen=True, kw_only=True):
    """A grant that is now stored."""

    is_new: bool
    """False if it was there already."""
    warnings: list[str]
    """Why it may not work, or may do more than is meant."""


class OwnerGrants:
    """What the owner can do with grants. `by` is who is audited."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def all(self, ended: bool = False) -> list[GrantSetView]:
        """The current sets of every source, or else the ended ones, newest first."""
        host, words = self._host, await PageWords.now(self._host)

        def read(tx: Transaction) -> list[GrantSetView]:
            wanted = (each for each in host.grants.all(tx) if self._is_over(each) == ended)
            return [view_of(host, words, each) for each in wanted][::-1]

        return [await with_obstacles(host, each) for each in await host.read(read)]

    async def add(self, new: NewGrant, by: str) -> AddedGrant:
        """Store a grant, unless it is there already. Raises `Refusal` if it makes no sense."""
        host, wanted = self._host, self._grant_set(new)
        terms = _terms(host.grants.as_stored(wanted))

        def store(tx: Transaction) -> tuple[StoredGrantSet, bool]:
            made = host.grants.all(tx, PREFIX)
            for each in made:
                if each.id == wanted.id:
                    _check_is_repeat(each, terms)
                    return each, False
                if not new.name and _terms(each) == terms and not self._is_over(each):
                    return each, False
            if wanted.ends_at_ms is not None and wanted.ends_at_ms <= tx.now_ms:
                raise _invalid("The end is in the past.")
            ended = [each for each in made if self._is_over(each)]
            if len(made) - len(ended) >= MAX_GRANTS:
                raise Refusal("LIMIT_REACHED", f"There are {MAX_GRANTS} grants. Revoke one first.")
            host.grants.put(tx, wanted, by=by)
            for each in ended[:-KEEP_ENDED]:
                host.grants.erase(tx, each.id, by="retention")
            return self._get(tx, wanted.id), True

        stored, is_new = await host.write(store)
        view = view_of(host, await PageWords.now(host), stored)
        shown = {name: getattr(view, name) for name in view.__struct_fields__}
        return AddedGrant(**shown, is_new=is_new, warnings=list(self._warnings(stored)))

    async def revoke(self, set_id: str, by: str) -> GrantSetView:
        """End a set for good, unless it is the configuration file's. A repeat changes nothing."""
        host = self._host

        def end(tx: Transaction) -> StoredGrantSet:
            if self._get(tx, set_id).declared:
                raise _invalid("Remove it from the configuration file, and reload.")
            host.grants.revoke(tx, set_id, by=by)
            return self._get(tx, set_id)

        stored = await host.write(end)
        return view_of(host, await PageWords.now(host), stored)

    async def findings(self) -> list[Finding]:
        """Grants that nobody can use: those made here, and the file's that need a plugin's."""
        host, elsewhere = self._host, granted_elsewhere(self._host)
        found = []
        for stored in await host.read(lambda tx: host.grants.all(tx, "" if elsewhere else PREFIX)):
            if stored.id.startswith(PREFIX) and not self._is_over(stored):
                found += host.unusable(stored)
            elif stored.declared:
                found += (
                    Finding("warning", grant.who, f"Its grant of {name} does nothing.", advice)
                    for grant in stored.grants
                    if (advice := elsewhere.get(name := grant.capability))
                )
        return list(dict.fromkeys(found))

    def _is_over(self, stored: StoredGrantSet) -> bool:
        return state_of(self._host, stored) in OVER

    def _get(self, tx: Transaction, set_id: str) -> StoredGrantSet:
        if stored := self._host.grants.get(tx, set_id):
            return stored
        raise Refusal("GRANT_NOT_FOUND", "There is no such grant.")

    def _grant_set(self, new: NewGrant) -> GrantSet:
        host = self._host
        check_grantable(host, new.capability)
        if not new.targets:
            raise _invalid("Choose at least one target.")
        listed = {k: tuple(v) if isinstance(v, list) else (v,) for k, v in new.arguments.items()}
        for name, values in listed.items():
            if not 0 < len(values) <= _MAX_VALUES:
                raise _invalid(f"List from 1 to {_MAX_VALUES} values of `{name[:64]}`.")
        grant = Grant(
            who=new.who,
            capability=new.capability,
            targets=tuple(dict.fromkeys(new.targets)),
            arguments=listed,
            ask=new.ask,
        )
        return GrantSet(
            id=PREFIX + (new.name or secrets.token_hex(6)),
            grants=(grant,),
            starts_at_ms=_time_ms("The start", new.starts_at, host.time_zone),
            ends_at_ms=_time_ms("The end", new.ends_at, host.time_zone),
            hours=(new.hours,) if isinstance(new.hours, str) else tuple(new.hours or ()),
            max_uses=new.max_uses,
            rate=new.rate,
            note=new.note,
        )

    def _warnings(self, stored: StoredGrantSet) -> Iterator[str]:
        host, (grant,) = self._host, stored.grants
        if grant.who.startswith("api:") and grant.who not in token_holders(host):
            yield "No credential has that name yet, so check its spelling or create one."
        for name in grant.targets:
            found = host.find_target(stored.devices.get(name, name))
            if found is None:
                yield f"{name} is not known now. The first device with that name gets the grant."
            elif found.target.caution:
                yield f"{name}: {found.target.caution}"
        yield from (f"{each.subject}: {each.detail}" for each in host.unusable(stored))


def capability_named(host: Host, capability_id: str) -> Capability[Any]:
    """A loaded capability, or a refusal."""
    if capability := host.capabilities.get(capability_id):
        return capability
    raise Refusal("CAPABILITY_UNKNOWN", "No loaded plugin provides this capability.")


def granted_elsewhere(host: Host) -> dict[str, str]:
    """The advice for each capability whose grant would look valid here, and do nothing."""
    return {each.capability: each.advice for each in host.contributions(GrantedElsewhere)}


def check_grantable(host: Host, capability_id: str) -> None:
    """Refuse a capability that is not loaded, or that only its own plugin can grant."""
    capability_named(host, capability_id)
    if advice := granted_elsewhere(host).get(capability_id):
        raise _invalid(advice)


def token_holders(host: Host) -> set[str]:
    """The callers that have a credential."""
    web = host.need(Web)
    issued = (*web.credentials.all(), *web.visitors())
    return {"api:admin", *(each.caller for each in issued if each.revoked_at_ms is None)}


def _terms(grant_set: GrantSet) -> GrantSet:
    """All that a set says, without its id and its history."""
    own = {name: getattr(grant_set, name) for name in GrantSet.__struct_fields__}
    return replace(GrantSet(**own), id="")


def _check_is_repeat(stored: StoredGrantSet, terms: GrantSet) -> None:
    if stored.revoked_at_ms is not None:
        raise Refusal("GRANT_CONFLICT", f"{stored.id} was revoked. Choose another name.")
    if _terms(stored) != terms:
        raise Refusal("GRANT_CONFLICT", f"{stored.id} has other terms. Choose another name.")


def _time_ms(which: str, written: str | None, zone: tzinfo) -> int | None:
    try:
        return None if written is None else parse_time_ms(written, zone)
    except ValueError as error:
        raise _invalid(f"{which}: {error}.") from None


def _invalid(detail: str) -> Refusal:
    return Refusal("INVALID_GRANT", detail)
