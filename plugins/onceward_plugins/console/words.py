"""Ids in the owner's words, as the console's templates need them. No secret value is shown."""

import json
from collections.abc import Mapping
from typing import Any

from onceward_plugins.wording import Words

_POWER = "device.power.set.v1"


class PageWords(Words):
    """What a template calls as `words`."""

    def caller(self, caller: str) -> str:
        """A name with its id, since anyone at a wall panel can choose a name like api:admin."""
        return f"{self.names[caller]} ({caller})" if caller in self.names else caller

    def capability(self, capability_id: str) -> str:
        """What a grant of it allows."""
        if capability := self._host.capabilities.get(capability_id):
            return capability.summary.rstrip(".")
        right = self.right(capability_id)
        return right[0].upper() + right[1:] if right else capability_id

    def action(self, capability_id: str, arguments: Mapping[str, Any]) -> str:
        """What a job asked for."""
        if capability_id == _POWER and "value" in arguments:
            return "Switch on" if arguments["value"] else "Switch off"
        return "Switch" if capability_id == _POWER else self.capability(capability_id)

    def value(self, value: Any) -> str:
        """One argument's value."""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def listed(self, capability_id: str, field: str, values: tuple[Any, ...]) -> str:
        """The values that a grant allows for an argument. Secret ones are only counted."""
        capability = self._host.capabilities.get(capability_id)
        if capability is None or field in capability.secret_fields:
            return f"{len(values)} secret value{'s' * (len(values) != 1)}"
        return " or ".join(map(self.value, values))

    def observed(self, written: str) -> tuple[str, int] | None:
        """What the provider last said about a target, and when."""
        found = self._host.find_target(written)
        seen = found.provider.observation(found.target) if found else None
        if not (found and seen):
            return None
        state = (seen.state or "unknown") if seen.available else "unavailable"
        return (
            state if found.provider.ready else f"{state}, before the link was lost",
            seen.observed_at_ms,
        )
