"""The page "Connect an assistant": a credential and its grants, made together or not at all."""

import json
import secrets
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct

from onceward import Capability, Grant, GrantSet, Host, Input, Located, Range, Refusal, Transaction
from onceward_plugins.console import GrantedElsewhere
from onceward_plugins.http import Call, Page, Web, read_value
from onceward_plugins.sight import shows_a_state


class NewAssistant(Struct, frozen=True):
    """The form. Its ranges come as `min TARGET CAPABILITY ARGUMENT`, and `max` likewise."""

    name: str
    targets: Annotated[list[str], Meta(max_length=200)] = []
    ask: Annotated[list[str], Meta(max_length=2000)] = []


class Offer(NamedTuple):
    """A device, and all that an assistant would get with it."""

    target: str
    title: str
    caution: str | None
    capabilities: list[Capability[Any]]
    numbers: list[tuple[str, Input]]
    """By capability id, the arguments that a range can narrow."""

    @property
    def is_only_seen(self) -> bool:
        return not any(each.takes_jobs for each in self.capabilities)

    @property
    def asks_by_default(self) -> bool:
        return any(each.asks_by_default for each in self.capabilities)


class ConnectPages:
    """The handlers of the page and its form."""

    def __init__(self, host: Host, web: Web) -> None:
        self._host = host
        self._web = web

    async def form(self) -> Page:
        """Every device that an assistant can be given."""
        offers = sorted(self._offers(), key=lambda each: each.title.casefold())
        return Page("mcp/connect.html", offers=offers)

    async def connect(self, call: Call, form: NewAssistant) -> Page:
        """Make the credential and its grants, and show the token this once."""
        caller, credentials = "api:" + form.name.removeprefix("api:"), self._web.credentials
        chosen = {each.target: each for each in self._offers() if each.target in form.targets}
        if missing := sorted({*form.targets} - {*chosen}):
            raise Refusal("INVALID_GRANT", f"{missing[0]} is no longer there. Reload the page.")
        if not chosen:
            raise Refusal("INVALID_GRANT", "Choose at least one device.")
        grants = [
            Grant(
                who=caller,
                capability=capability.id,
                targets=(offer.target,),
                ranges=_ranges(call, offer, capability),
                ask=capability.takes_jobs and offer.target in form.ask,
            )
            for offer in chosen.values()
            for capability in offer.capabilities
        ]
        grant_set = GrantSet(
            id=f"mcp:{secrets.token_hex(6)}", grants=tuple(grants), note="For an assistant"
        )

        def work(tx: Transaction) -> Page:
            made, token = credentials.issue(tx, caller, "caller", by=call.caller, note="Assistant")
            # It must get what was ticked and no more. This also makes a second tap harmless.
            if credentials.already_allowed(tx, made):
                raise Refusal("INVALID_REQUEST", f"{caller} has grants already. Use another name.")
            self._host.grants.put(tx, grant_set, by=call.caller)
            return Page(
                "mcp/connected.html",
                credential=made,
                allowed=credentials.already_allowed(tx, made),
                token=token,
                **_client_settings(call.link("/mcp"), token),
            )

        return await self._host.write(work)

    def _offers(self) -> Iterator[Offer]:
        host = self._host
        elsewhere = {each.capability for each in host.contributions(GrantedElsewhere)}
        # A model must not handle a secret, and a list of values needs the form for one grant.
        plain = [
            each
            for each in host.capabilities.values()
            if not (each.secret_fields or each.pinned_fields or each.id in elsewhere)
        ]
        for provider in host.providers.values():
            for target in provider.targets.values():
                written = f"{provider.name}/{target.name}"
                fitting = [
                    each
                    for each in plain
                    if each.applies_to(target.traits.kind)
                    and (each.takes_jobs or shows_a_state(Located(provider, target)))
                    and self._fits(each, written)
                ]
                fitting = [each for each in fitting if each.takes_jobs] or fitting
                numbers = [
                    (each.id, one)
                    for each in fitting
                    for one in each.inputs(each.limits_on(target.traits))
                    if one.kind in ("slider", "stepper")
                ]
                if fitting and not target.name.startswith("@"):
                    yield Offer(written, target.title, target.caution, fitting, numbers)

    def _fits(self, capability: Capability[Any], written: str) -> bool:
        try:
            self._host.check_fit(capability.id, written)
        except Refusal:
            return False
        return True


def _ranges(call: Call, offer: Offer, capability: Capability[Any]) -> dict[str, Range]:
    found = {}
    for argument in (one.argument for owner, one in offer.numbers if owner == capability.id):
        typed = {
            end: str(call.form.get(f"{end} {offer.target} {capability.id} {argument}", "")).strip()
            for end in ("min", "max")
        }
        if ends := {k: read_value(capability, argument, text) for k, text in typed.items() if text}:
            found[argument] = Range(**ends)
    return found


def _client_settings(url: str, token: str) -> dict[str, str]:
    """What to paste into a client that speaks HTTP, and into one that can only start a program."""
    direct = {"type": "http", "url": url, "headers": {"Authorization": f"Bearer {token}"}}
    # Some desktop clients split an argument at its spaces, so the header's value is a variable.
    options = ["--header", "Authorization:${TOKEN}", *["--allow-http"] * url.startswith("http:")]
    bridged = {
        "command": "npx",
        "args": ["-y", "mcp-remote@0.15.1", url, *options],
        "env": {"TOKEN": f"Bearer {token}"},
    }
    servers = {"direct": direct, "bridged": bridged}
    return {"url": url} | {
        key: json.dumps({"mcpServers": {"home": server}}, indent=1)
        for key, server in servers.items()
    }
