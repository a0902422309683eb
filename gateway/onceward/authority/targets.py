"""From what people write to one stable identity, and to every device that it reaches."""

from collections.abc import Mapping
from typing import Any

from onceward.errors import Refusal
from onceward.model.capability import Arguments, Capability
from onceward.model.limits import Limits, Values, narrowed
from onceward.model.provider import Located, Provider
from onceward.model.target import Target


class Resolved(Located, frozen=True):
    """A target that can take a job, with all that the job would reach."""

    members: tuple[Target, ...]
    """Everything inside it if it is a group, however deeply."""

    @property
    def member_ids(self) -> str:
        return " ".join(sorted(str(member.id) for member in self.members))

    def check_fit(self, capability: Capability[Any], given: Arguments | None = None) -> None:
        """Raise `Refusal` unless the capability takes everything that this reaches."""
        if self.members and not capability.allows_groups:
            raise Refusal("CAPABILITY_DENIED", f"{capability.id} does not apply to a group.")
        for target in (self.target, *self.members):
            if target.excluded:
                detail = f"{target.name} never takes a job: {target.excluded}"
                raise Refusal("TARGET_EXCLUDED", detail)
            capability.check_fit(target.traits, given)

    def limits_for(self, capability: Capability[Any]) -> dict[str, Values]:
        """What everything that this reaches takes of the capability's arguments."""
        return capability.limits_on(*(each.traits for each in (self.target, *self.members)))

    def within(self, capability: Capability[Any], granted: Limits) -> dict[str, Values]:
        """A grant's limits, less the values that a device would round to beyond them."""
        narrow, reached = capability.within_grant, (self.target, *self.members)
        kept = [narrow(granted, each.traits) for each in reached] if narrow else []
        return narrowed(granted, *kept)

    def check_limits(self, capability: Capability[Any], given: Mapping[str, Any]) -> None:
        """Raise `Refusal` for what the device would clamp, drop or reject."""
        reached = (each.traits for each in (self.target, *self.members))
        capability.check_limits(self.target.title, given, *reached)


def find(providers: Mapping[str, Provider], written: str) -> Located | None:
    """The target that `adapter/name` or `adapter/#id` means now, whether or not it takes jobs."""
    adapter, _, name = written.partition("/")
    provider = providers.get(adapter)
    target = provider.find(name) if provider else None
    return Located(provider, target) if provider and target else None


def resolve(providers: Mapping[str, Provider], written: str) -> Resolved:
    """The same for a job: raises `Refusal` if it or one of its members cannot be addressed."""
    adapter, _, name = written.partition("/")
    provider = providers.get(adapter)
    if provider is None:
        raise Refusal("TARGET_NOT_FOUND", "No such adapter. Write the target as adapter/name.")
    target = provider.find(name)
    if target is None and not provider.ready:
        raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {adapter} is not connected.")
    if target is None:
        raise Refusal(
            "TARGET_NOT_FOUND",
            f"{adapter} has no such target. "
            "The console's form for a new grant lists them, as does `onceward targets`.",
        )
    reached = [target]
    for each in reached:
        if not each.id:
            raise Refusal("TARGET_EXCLUDED", f"{each.name} has no stable id, so it takes no job.")
        for member_name in each.members:
            member = provider.find(member_name)
            if member is None:
                raise Refusal("TARGET_NOT_FOUND", f"The group's member {member_name} is missing.")
            if member not in reached:
                reached.append(member)
    return Resolved(provider, target, tuple(reached[1:]))
