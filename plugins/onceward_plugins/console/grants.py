"""The pages that list, make, try and revoke grants. The file's own grants are only shown."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from onceward import Host, Refusal, Request, StoredGrantSet, Transaction
from onceward_plugins.console import grant_forms
from onceward_plugins.console.grant_forms import PREFIX, NewGrant, Trial
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Page, Redirect, Web

MAX_GRANTS = 1000
KEEP_ENDED = 200
PAGE_SIZE = 100


class GrantFilter(Struct, frozen=True):
    """Current or ended grants, the text to search for, and how many to pass over."""

    ended: bool = False
    q: Annotated[str, Meta(max_length=320)] = ""
    skip: Annotated[int, Meta(ge=0)] = 0


class Chosen(Struct, frozen=True):
    """The form that names one grant set."""

    id: Annotated[str, Meta(max_length=500)]


class Offered(Struct, frozen=True):
    """A target that can be granted, from the control `targets`."""

    target: str
    title: str
    capabilities: list[str]
    caution: str | None


class Standing(NamedTuple):
    """A grant set's badge, and whether it can ever allow a job again."""

    word: str
    tone: str
    is_over: bool


def standing(stored: StoredGrantSet, now_ms: int) -> Standing:
    """Where a grant set stands at this time."""
    if stored.revoked_at_ms is not None:
        return Standing("Revoked", "", True)
    if stored.ends_at_ms is not None and now_ms >= stored.ends_at_ms:
        return Standing("Ended", "", True)
    if stored.max_uses is not None and stored.used >= stored.max_uses:
        return Standing("Used up", "", True)
    if stored.suspended:
        return Standing("Suspended", "warn", False)
    if stored.starts_at_ms is not None and now_ms < stored.starts_at_ms:
        return Standing("Not started", "", False)
    return Standing("In force", "ok", False)


class GrantPages:
    """The handlers of the grants' pages and forms."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def show(self, query: GrantFilter) -> Page:
        """One page of grant sets, newest first."""
        host = self._host
        now_ms = host.clock.now_ms()
        stored = await host.read(host.grants.all)
        words = await PageWords.now(host)
        found = [
            (each, state)
            for each in reversed(stored)
            if (state := standing(each, now_ms)).is_over == query.ended
            and (not query.q or query.q.casefold() in _searchable(each, words))
        ]
        end = query.skip + PAGE_SIZE
        return Page(
            "console/grants.html",
            sets=found[query.skip : end],
            next_skip=end if len(found) > end else None,
            query=query,
            words=words,
            capabilities=host.capabilities,
        )

    async def new(self, query: Trial) -> Page:
        """The form for a new grant."""
        grant_forms.check_grantable(self._host, query.capability)
        choices = await self._choices(query)
        elsewhere = grant_forms.granted_elsewhere(self._host)
        choices["capabilities"] = [c for c in choices["capabilities"] if c.id not in elsewhere]
        return Page("console/new_grant.html", **choices)

    async def create(self, call: Call, form: NewGrant) -> Redirect:
        """Store a grant, and forget the oldest of the ended ones."""
        host = self._host
        grant_set = grant_forms.grant_set(host, call, form)

        def store(tx: Transaction) -> None:
            made = host.grants.all(tx, PREFIX)
            ended = [each for each in made if standing(each, tx.now_ms).is_over]
            if len(made) - len(ended) >= MAX_GRANTS:
                raise Refusal("LIMIT_REACHED", f"There are {MAX_GRANTS} grants. Revoke one first.")
            host.grants.put(tx, grant_set, by=call.caller)
            for each in ended[:-KEEP_ENDED]:
                host.grants.erase(tx, each.id, by="retention")

        await host.write(store)
        notice = f"The grant for {form.who} is stored."
        if form.who.startswith("api:") and form.who not in self._token_holders():
            notice += " No credential has that name yet, so check its spelling or create one."
        return Redirect("/grants", notice)

    async def revoke(self, call: Call, form: Chosen) -> Redirect:
        """End a grant set for good, unless it is the configuration file's."""
        grants = self._host.grants

        def end(tx: Transaction) -> None:
            stored = grants.get(tx, form.id)
            if stored is None:
                raise Refusal("GRANT_NOT_FOUND", "There is no such grant.")
            if stored.declared:
                raise Refusal("INVALID_GRANT", "Remove it from the configuration file, and reload.")
            grants.revoke(tx, stored.id, by=call.caller)

        await self._host.write(end)
        return Redirect("/grants", "The grant is revoked.")

    async def trial(self, query: Trial) -> Page:
        """The form for a dry run."""
        return Page("console/try.html", preview=None, typed={}, **await self._choices(query))

    async def dry_run(self, call: Call, form: Trial) -> Page:
        """Show what would become of the job in that form."""
        listed = grant_forms.typed_values(self._host, call, form.capability)
        if any(len(values) > 1 for values in listed.values()):
            raise Refusal("INVALID_ARGUMENTS", "Give one value for each argument.")
        preview = await self._host.dry_run(
            Request(
                job_id=f"{PREFIX}dry-run",
                caller=form.who,
                capability=form.capability,
                target=form.target,
                arguments={name: value for name, (value,) in listed.items()},
            )
        )
        if preview.failure_code == "INVALID_REQUEST":
            raise Refusal("INVALID_REQUEST", "Name one caller with its prefix, like `api:admin`.")
        choices = await self._choices(form)
        return Page("console/try.html", preview=preview, typed=call.form, **choices)

    def _token_holders(self) -> set[str]:
        issued = self._host.need(Web).credentials.all()
        return {"api:admin", *(each.caller for each in issued if each.revoked_at_ms is None)}

    async def _choices(self, chosen: Trial) -> dict[str, Any]:
        host = self._host
        capability = grant_forms.capability_named(host, chosen.capability)
        targets, _ = await host.ask("targets", tuple[list[Offered], object])
        offered = {each for target in targets for each in target.capabilities} | {capability.id}
        callers = self._token_holders()
        callers.update(
            grant.who
            for each in await host.read(host.grants.all)
            if each.revoked_at_ms is None
            for grant in each.grants
        )
        return {
            "chosen": chosen,
            "capability": capability,
            "capabilities": [each for each in host.capabilities.values() if each.id in offered],
            "fields": grant_forms.fields_of(capability),
            "targets": [each for each in targets if capability.id in each.capabilities],
            "callers": sorted(callers),
            "words": await PageWords.now(host),
            "zone": str(host.time_zone),
        }


def _searchable(stored: StoredGrantSet, words: PageWords) -> str:
    texts = [stored.id, stored.note]
    for grant in stored.grants:
        texts += [words.caller(grant.who), grant.capability, *grant.targets]
        texts += map(words.target, grant.targets)
    return "\n".join(texts).casefold()
