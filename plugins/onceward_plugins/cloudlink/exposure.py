"""Decides which targets the Cloud is told about.

They are those that `expose` names or, without that setting, those granted to the Cloud.
"""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase, translate

import anyio

from onceward import Host, Located, Provider, Target, Transaction
from onceward_plugins.cloudlink.storing import write_patiently


class Exposure:
    """The exposed targets. It calls `on_change` when a change of grants alters them."""

    def __init__(
        self, host: Host, patterns: Sequence[str] | None, on_change: Callable[[], object]
    ) -> None:
        self.patterns = patterns
        self._host = host
        self._on_change = on_change
        self._granted: set[str] = set()
        self._reading = anyio.Lock()

    def targets(self, provider: Provider) -> list[Target]:
        if self.patterns is not None:
            return _matching(provider, _names_for(provider, self.patterns))
        found = provider.targets.values()
        return [each for each in found if Located(provider, each).identity in self._granted]

    def names(self, provider: Provider) -> bool:
        """Whether the owner asked for this provider, even if none of its targets match."""
        return bool(_names_for(provider, self.patterns or ()))

    def unmatched(self) -> list[str]:
        """The patterns that match nothing, as far as the providers have reported."""
        providers = self._host.providers.values()
        return [
            pattern
            for pattern in self.patterns or ()
            if not any(
                _matching(each, names) or not each.loaded
                for each in providers
                if (names := _names_for(each, [pattern]))
            )
        ]

    async def refresh(self, *, after_writes: bool = True) -> None:
        """Read the grants again. `after_writes` waits for names that are just being pinned."""
        if self.patterns is not None:
            return
        async with self._reading:
            granted = await (
                write_patiently(self._host, self._read)
                if after_writes
                else self._host.read(self._read)
            )
            if granted != self._granted:
                self._granted = granted
                self._on_change()

    def _read(self, tx: Transaction) -> set[str]:
        return self._host.grants.targets(tx, "cloud:")


def _names_for(provider: Provider, patterns: Sequence[str]) -> set[str]:
    parts = (pattern.partition("/") for pattern in patterns)
    return {name for adapter, _, name in parts if fnmatchcase(provider.name, adapter)}


def _matching(provider: Provider, names: set[str]) -> list[Target]:
    """A service target is no device, so only its own name covers it."""
    wildcards = re.compile("|".join(translate(each) for each in names if "*" in each) or "(?!)")
    return [
        each
        for each in provider.targets.values()
        if each.name in names
        or f"#{each.id}" in names
        or (wildcards.match(each.name) and not each.name.startswith("@"))
    ]
