"""The pages that list, make, try and revoke grants."""

from collections import Counter
from typing import Annotated, Any

from msgspec import Meta, Struct

from onceward import Host, Located, Refusal, Request
from onceward_plugins.console import grant_forms, owner_grants
from onceward_plugins.console.grant_forms import GrantForm, Trial
from onceward_plugins.console.grant_views import OVER, SECRET, GrantSetView
from onceward_plugins.console.owner_grants import PREFIX, OwnerGrants
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Call, Page, Redirect
from onceward_plugins.sight import shows_a_state

PAGE_SIZE = 100


class GrantFilter(Struct, frozen=True):
    """Current or ended grants, the text to search for, and how many to pass over."""

    ended: bool = False
    q: Annotated[str, Meta(max_length=320)] = ""
    skip: Annotated[int, Meta(ge=0)] = 0


class Chosen(Struct, frozen=True):
    """The form that names one grant set."""

    id: Annotated[str, Meta(max_length=500)]


class Operable(Struct, frozen=True):
    """A target's capabilities, from the control `targets`."""

    capabilities: list[str]


class GrantPages:
    """The handlers of the grants' pages and forms."""

    def __init__(self, host: Host, grants: OwnerGrants) -> None:
        self._host = host
        self._grants = grants

    async def show(self, query: GrantFilter) -> Page:
        """One page of grant sets, newest first."""
        words = await PageWords.now(self._host)
        found = [
            each
            for each in await self._grants.all(query.ended)
            if not query.q or query.q.casefold() in _searchable(each, words)
        ]
        end = query.skip + PAGE_SIZE
        sets = found[query.skip : end]
        return Page(
            "console/grants.html",
            sets=sets,
            next_skip=end if len(found) > end else None,
            query=query,
            words=words,
            triable=[each.id for each in self._host.capabilities.values() if each.takes_jobs],
            over=OVER,
            secret=SECRET,
        )

    async def new(self, query: Trial) -> Page:
        """The form for a new grant."""
        if query.capability:
            owner_grants.check_grantable(self._host, query.capability)
        choices = await self._choices(query, without={*owner_grants.granted_elsewhere(self._host)})
        return Page("console/new_grant.html", days=grant_forms.DAYS, **choices)

    async def create(self, call: Call, form: GrantForm) -> Redirect:
        """Store the grant in that form."""
        added = await self._grants.add(grant_forms.new_grant(self._host, call, form), call.caller)
        stored = f"The grant for {form.who} is stored."
        return Redirect("/grants", " ".join((stored, *added.warnings[:5])))

    async def revoke(self, call: Call, form: Chosen) -> Redirect:
        """End a grant set for good."""
        await self._grants.revoke(form.id, call.caller)
        return Redirect("/grants", "The grant is revoked.")

    async def trial(self, query: Trial) -> Page:
        """The form for a dry run."""
        choices = await self._triable(query)
        granted = (
            grant
            for each in await self._grants.all()
            for grant in each.grants
            if (grant.who, grant.capability) == (query.who, query.capability)
            and any(query.target in (held.name, held.target) for held in grant.targets)
        )
        limits = next((grant.arguments for grant in granted), {})
        typed = grant_forms.allowed_values(choices["inputs"], limits, choices["words"])
        return Page("console/try.html", preview=None, typed=typed, **choices)

    async def dry_run(self, call: Call, form: Trial) -> Page:
        """Show what would become of the job in that form."""
        choices = await self._triable(form)
        capability = choices["capability"].id
        listed = grant_forms.posted_limits(self._host, call, capability, [form.target])
        if any(not isinstance(values, list) or len(values) > 1 for values in listed.values()):
            raise Refusal("INVALID_ARGUMENTS", "Give one value for each argument.")
        arguments = {name: value for name, (value,) in listed.items()}
        preview = await self._host.dry_run(
            Request(
                job_id=f"{PREFIX}dry-run",
                caller=form.who,
                capability=capability,
                target=form.target,
                arguments=arguments,
            )
        )
        if preview.failure_code == "INVALID_REQUEST":
            raise Refusal("INVALID_REQUEST", "Name one caller with its prefix, like `api:admin`.")
        return Page(
            "console/try.html", preview=preview, typed=call.form, arguments=arguments, **choices
        )

    async def _triable(self, chosen: Trial) -> dict[str, Any]:
        no_jobs = {each.id for each in self._host.capabilities.values() if not each.takes_jobs}
        return await self._choices(chosen, without=no_jobs)

    async def _choices(self, chosen: Trial, *, without: set[str]) -> dict[str, Any]:
        host = self._host
        operable, _ = await host.ask("targets", tuple[list[Operable], object])
        reach = Counter(each for target in operable for each in target.capabilities)
        offered = [
            each
            for each in host.capabilities.values()
            if each.id == chosen.capability
            or (each.id not in without and (reach[each.id] or not each.takes_jobs))
        ]
        # The form opens on what most of this home's devices can do.
        usual = max(offered or host.capabilities.values(), key=lambda each: reach[each.id])
        capability = owner_grants.capability_named(host, chosen.capability or usual.id)
        targets = [
            (name, target)
            for provider in host.providers.values()
            for own, target in sorted(provider.targets.items())
            if self._fits(capability.id, name := f"{provider.name}/{own}")
            and (capability.takes_jobs or shows_a_state(Located(provider, target)))
        ]
        callers = owner_grants.token_holders(host)
        callers.update(
            grant.who
            for each in await host.read(host.grants.all)
            if each.revoked_at_ms is None
            for grant in each.grants
        )
        return {
            "chosen": chosen,
            "capability": capability,
            "capabilities": sorted(offered or [capability], key=lambda each: each.summary),
            "inputs": grant_forms.inputs_for(host, capability, (name for name, _ in targets)),
            "targets": targets,
            "callers": sorted(callers),
            "words": await PageWords.now(host),
            "zone": str(host.time_zone),
        }

    def _fits(self, capability_id: str, target: str) -> bool:
        try:
            self._host.check_fit(capability_id, target)
        except Refusal:
            return False
        return True


def _searchable(view: GrantSetView, words: PageWords) -> str:
    texts = [view.id, view.note]
    for grant in view.grants:
        texts += [words.caller(grant.who), grant.capability, grant.sentence]
        texts += [f"{each.target}\n{each.name or ''}" for each in grant.targets]
    return "\n".join(texts).casefold()
