"""Which device each name has meant, and when. The record files a line under its name at the time.

A name keeps its meaning until another device takes it.
"""

from functools import partial
from itertools import zip_longest

from onceward import Host, Located, Provider, Transaction
from onceward_plugins.timeline import lock_events
from onceward_plugins.timeline.moments import END_OF_TIME_MS, Alias

MIGRATIONS = (
    """
    CREATE TABLE timeline_names (
        name TEXT NOT NULL,
        since_ms INTEGER NOT NULL,
        identity TEXT NOT NULL,
        UNIQUE (name, since_ms, identity)
    );
    """,
)

_SCAN = 20_000


class Names:
    """Follows every adapter's targets, through restarts."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._meant: dict[str, list[tuple[int, str]]] = {}
        """By name, oldest first: since when, and the identity that it has meant."""
        self._unsaved: dict[tuple[str, int, str], None] = {}

    async def start(self) -> None:
        """Load what is known, and watch for more."""
        query = "SELECT name, since_ms, identity FROM timeline_names ORDER BY rowid"
        for name, since_ms, identity in await self._host.read(lambda tx: tx.rows(query)):
            self._meant.setdefault(name, []).append((since_ms, identity))
        if not self._meant:
            await self._learn_from_the_record()
        for provider in self._host.providers.values():
            provider.watch(topology=partial(self._follow, provider))
            self._follow(provider)

    def current(self, name: str, at_ms: int = END_OF_TIME_MS) -> str:
        """What the device that had this name then is called now, if it is still there."""
        meant = [identity for since_ms, identity in self._meant.get(name, ()) if since_ms <= at_ms]
        found = self._host.find_target(meant[-1] if meant else name)
        return found.name if found else name

    def aliases(self, written: str) -> list[Alias]:
        """All that a device is filed under. It inherits from any that had its name and is gone."""
        name = self.current(written)
        holders = [identity for _, identity in self._meant.get(name, ())]
        gone = (each for each in holders if not self._host.find_target(each))
        identities = {*holders[-1:], *gone} or {name}
        return [
            *map(Alias, identities),
            *(
                Alias(each, since_ms, following[0] if following else END_OF_TIME_MS)
                for each, meant in self._meant.items()
                for (since_ms, identity), following in zip_longest(meant, meant[1:])
                if identity in identities
            ),
        ]

    async def _learn_from_the_record(self) -> None:
        """A record may be older than this table. Its pins and lock events have name and device."""
        entries = partial(self._host.history.entries, limit=_SCAN)
        pins = await entries("changes", kinds=("target.pinned", "target.repinned"))
        events = await entries("observations", kinds=(lock_events.KIND,))
        for entry in sorted([*pins, *events], key=lambda entry: (entry.at_ms, entry.number)):
            self._note(entry.details["target"], entry.at_ms, entry.details["identity"])

    def _follow(self, provider: Provider) -> None:
        now_ms = self._host.clock.now_ms()
        # Nothing is filed under the rest, and a tracker's name may be that of someone since erased.
        acting = [each for each in self._host.capabilities.values() if each.takes_jobs]
        for target in provider.targets.values():
            if any(each.applies_to(target.traits.kind) for each in acting):
                located = Located(provider, target)
                self._note(located.name, now_ms, located.identity)
        if self._unsaved:
            self._host.write_later(self._save)

    def _note(self, name: str, at_ms: int, identity: str) -> None:
        meant = self._meant.get(name, [])
        if name != identity and not (meant and meant[-1][1] == identity):
            since_ms = at_ms if meant else 0
            self._meant[name] = [*meant, (since_ms, identity)]
            self._unsaved[name, since_ms, identity] = None

    def _save(self, tx: Transaction) -> None:
        for row in self._unsaved:
            tx.execute("INSERT OR IGNORE INTO timeline_names VALUES (?, ?, ?)", *row)
            tx.after_commit(partial(self._unsaved.pop, row, None))
