"""From what people write to one stable identity, and to every device that it reaches."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from onceward.errors import Refusal
from onceward.model.capability import Arguments, Capability
from onceward.model.provider import Provider
from onceward.model.target import Target


class Resolved(Struct, frozen=True):
    provider: Provider
    target: Target
    members: tuple[Target, ...]
    """Everything inside it if it is a group, however deeply."""

    @property
    def name(self) -> str:
        return f"{self.provider.name}/{self.target.name}"

    @property
    def identity(self) -> str:
        return f"{self.provider.name}/#{self.target.id}"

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


def resolve(providers: Mapping[str, Provider], written: str) -> Resolved:
    adapter, _, name = written.partition("/")
    provider = providers.get(adapter)
    if provider is None:
        raise Refusal("TARGET_NOT_FOUND", "No such adapter. Write the target as adapter/name.")
    target = provider.find(name)
    if target is None and not provider.ready:
        raise Refusal("PROVIDER_UNAVAILABLE", f"The adapter {adapter} is not connected.")
    if target is None:
        raise Refusal(
            "TARGET_NOT_FOUND", f"{adapter} has no such target. `onceward targets` lists them."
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
