"""Ids in the owner's words, as the console's templates need them. No secret value is shown."""

import json
import re
from collections.abc import Iterable
from typing import Any

from onceward_plugins.wording import Words

_DAY = re.compile(r"\b(mo|tu|we(?!ek)|th|fr|sa|su)")


class PageWords(Words):
    """What a template calls as `words`."""

    def caller(self, caller: str) -> str:
        """A name with its id, since anyone at a wall panel can choose a name like api:admin."""
        return f"{self.names[caller]} ({caller})" if caller in self.names else caller

    def opening(self, text: str) -> str:
        """With a capital first letter, and the rest as it is."""
        return text[:1].upper() + text[1:]

    def hours(self, lines: Iterable[str]) -> str:
        """A grant's weekly hours."""
        text = " and ".join(lines).replace("-", "\u2013")
        return _DAY.sub(lambda day: day[0].capitalize(), text)

    def value(self, value: Any) -> str:
        """One argument's value."""
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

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
