"""Every check between a request and its effect. A check can only refuse, and so does its bug."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec

from onceward.authority import arguments, consents, permit
from onceward.authority.consents import ConsentRequired, Question
from onceward.authority.targets import Resolved, resolve
from onceward.callbacks import log_fault
from onceward.canonical import canonical_json
from onceward.clock import Clock, lapsed
from onceward.errors import Refusal
from onceward.jobs.registry import Registry
from onceward.model.capability import Arguments, Capability, Operation, must_pass
from onceward.model.job import Plan, Request
from onceward.store.database import DISK_ERRORS
from onceward.store.keys import Keys
from onceward.store.transaction import Transaction

_MAX_DETAIL = 400


class Validation:
    """The checks of one request. What they learn on the way stays here for its record."""

    def __init__(self, registry: Registry, clock: Clock, keys: Keys, request: Request) -> None:
        self.request = request
        self.target_name = request.target
        self.masked_arguments: dict[str, Any] = {}
        self._registry = registry
        self._clock = clock
        self._keys = keys
        self._capability = registry.capabilities.get(request.capability)
        self._values: Mapping[str, Any] = request.arguments
        self._first_identity: str | None = None

    def lane(self) -> str:
        """The target's identity as the request arrives. The job is bound to it from then on."""
        try:
            self._first_identity = resolve(self._registry.providers, self.request.target).identity
        except Refusal:
            return self.request.target
        return self._first_identity

    def check(self, tx: Transaction) -> "Cleared":
        """Run every check against the present. Nothing is written."""
        request = self.request
        self._check_time_and_source()
        capability = self._capability
        if capability is None:
            raise Refusal("CAPABILITY_UNKNOWN", "No loaded plugin provides this capability.")
        if not capability.takes_jobs:
            raise Refusal("CAPABILITY_UNSUPPORTED", f"{capability.id} takes no job.")
        resolved = resolve(self._registry.providers, request.target)
        self.target_name = resolved.name
        if resolved.identity != self._first_identity:
            raise Refusal("TARGET_REPLACED", f"{resolved.name} changed while the job waited.")
        # A refusal would tell a caller with no grant whether it had guessed a secret option.
        is_guarded = any(
            each.traits.secret_options for each in (resolved.target, *resolved.members)
        )
        with self._guarded("The capability"):
            given = arguments.decode(capability, request.arguments)
            self._values = values = msgspec.to_builtins(given)
            self.masked_arguments = arguments.masked(capability, values)
            resolved.check_fit(capability, None if is_guarded else given)
        compared = {
            k: arguments.comparable(self._keys, capability, k, v) for k, v in values.items()
        }
        found = self._find_permit(tx, resolved, permit.Asked(capability, compared))
        question = self._question(resolved, compared) if found.ask else None
        yes = consents.standing_yes(tx, question.digest) if question else None
        if yes and yes.set_id != found.set_id:
            found = self._find_permit(tx, resolved, permit.Asked(capability, compared, yes.set_id))
        with self._guarded("The capability"):
            # Only now, so that a caller with no grant learns nothing of the device's limits.
            resolved.check_limits(capability, values)
            if is_guarded:
                resolved.check_fit(capability, given)
        plan = Plan(
            caller=request.caller,
            capability=capability.id,
            adapter=resolved.provider.name,
            target=resolved.target,
            arguments=given,
            operation=self._bind(capability, given, resolved, found.set_id),
        )
        for policy in self._registry.policies:
            with self._guarded("A policy", "POLICY_DENIED"):
                must_pass(policy, plan)
        _check_available(resolved)
        # Last, so that nobody is asked about a job that would fail anyway.
        if question and not (yes and yes.set_id == found.set_id):
            raise ConsentRequired(found.set_id, question)
        return Cleared(plan, resolved, found, yes)

    def check_before_sending(self, cleared: "Cleared") -> None:
        """What can have changed while the attempt was being committed."""
        self._check_time_and_source()
        cleared.permit.check_window(self._clock)
        if cleared.yes and self._clock.now_ms() >= cleared.yes.lapses_at_ms:
            raise Refusal("CONSENT_CLOSED", "The consent lapsed before the job could be sent.")
        now = resolve(self._registry.providers, self.request.target)
        if now != cleared.resolved:
            raise Refusal("TARGET_REPLACED", f"{now.name} changed while the job waited.")
        _check_available(now)

    def safe(self, text: str) -> str:
        """Another's words about this request, fit to be stored and shown."""
        if self._capability:
            text = arguments.scrubbed(text, self._capability, self._values)
        text = text[:_MAX_DETAIL]
        return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)

    def _find_permit(
        self, tx: Transaction, resolved: Resolved, asked: permit.Asked
    ) -> permit.Permit:
        who, written = self.request.caller, self.request.target
        with self._guarded("The capability"):
            return permit.find(tx, self._clock, who, asked.capability.id, written, resolved, asked)

    def _question(self, resolved: Resolved, compared: Mapping[str, Any]) -> Question:
        request = self.request
        who = (request.caller, request.on_behalf_of, request.capability)
        digest = self._keys.digest(
            "consent", [who, resolved.identity, resolved.member_ids, compared]
        )
        return Question(digest, *who, resolved.name, resolved.identity, self.masked_arguments)

    def _check_time_and_source(self) -> None:
        request = self.request
        if request.expires_at_ms is not None:
            if self._clock.now_ms() >= request.expires_at_ms:
                raise lapsed(
                    self._clock, "MESSAGE_EXPIRED", "The request expired before it could be sent."
                )
            self._clock.require_trusted()
        if request.precondition:
            with self._guarded("The source's precondition"):
                must_pass(request.precondition)

    def _bind(
        self, capability: Capability[Any], given: Arguments, resolved: Resolved, grant: str
    ) -> Operation:
        provider = resolved.provider
        binding = self._registry.bindings.get((capability.id, provider.type))
        if binding is None:
            raise Refusal(
                "CAPABILITY_UNSUPPORTED", f"{capability.id} has no binding for {provider.type}."
            )
        with self._guarded("The binding"):
            operation = binding.translate(given, resolved.target.traits)
            if operation.name not in binding.operations:
                raise Refusal("OPERATION_DENIED", "The binding did not declare this operation.")
            # A copy, so that what is checked is what is sent.
            data = msgspec.json.decode(canonical_json(operation.data))
        operation = Operation(operation.name, data, self.request.job_id, self.request.caller, grant)
        with self._guarded("The adapter's check"):
            self._registry.adapters[provider.name].check(resolved.target, operation)
        return operation

    @contextmanager
    def _guarded(self, culprit: str, code: str = "PLUGIN_FAILED") -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise Refusal(refusal.code, self.safe(refusal.detail)) from None
        except DISK_ERRORS:
            raise
        except Exception as error:
            log_fault(culprit, error)
            raise Refusal(code, f"{culprit} failed. The log says where.") from None


class Cleared(msgspec.Struct, frozen=True):
    plan: Plan
    resolved: Resolved
    permit: permit.Permit
    yes: consents.Yes | None


def _check_available(resolved: Resolved) -> None:
    provider = resolved.provider
    if not provider.ready:
        raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {provider.name} is not connected.")
    seen = provider.observation(resolved.target)
    if seen and not seen.available:
        why = f": {seen.absence}" if seen.absence else ""
        raise Refusal("TARGET_UNAVAILABLE", f"{resolved.name} is unavailable{why}.")
