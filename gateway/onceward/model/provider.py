"""What is known of one provider. Plugins can watch and read it here, but cause no effect."""

import builtins
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

import anyio
import msgspec

from onceward.callbacks import notify
from onceward.calls import Calls
from onceward.errors import Refusal
from onceward.model.target import Observation, Target, target_identity
from onceward.registered import Registered, on_withdrawal

T = TypeVar("T")

_READ_TIMEOUT_S = 15


class Provider:
    """The far end of one adapter: its targets, their states, its events and its readers.

    Listeners are called on the event loop and must return at once.
    """

    def __init__(self, name: str, type: str, kind: str) -> None:
        self.name = name
        self.type = type
        self.kind = kind
        self.ready = False
        """Whether it is connected. While it is not, targets and observations are the last seen."""
        self.loaded = False
        """Whether it has reported a topology since the gateway started."""
        self.targets: Mapping[str, Target] = {}
        """By name."""
        self._by_id: dict[str, Target] = {}
        self._observations: dict[str, Observation] = {}
        self._readers = Calls(f"The adapter {name} has no reader {{name}}.")
        self._subscribers: dict[str, Registered[Callable[[Any], object]]] = defaultdict(Registered)
        self._on_status: Registered[Callable[[], object]] = Registered()
        self._on_topology: Registered[Callable[[], object]] = Registered()
        self._on_observation: Registered[Callable[[Target, Observation], object]] = Registered()

    def find(self, name: str) -> Target | None:
        """Look up a name, or `#` and a stable id."""
        return self._by_id.get(name[1:]) if name.startswith("#") else self.targets.get(name)

    def observation(self, target: Target) -> Observation | None:
        """What the provider last said of a target, or None if it has said nothing."""
        return self._observations.get(target.name)

    def watch(
        self,
        *,
        status: Callable[[], object] | None = None,
        topology: Callable[[], object] | None = None,
        observation: Callable[[Target, Observation], object] | None = None,
    ) -> None:
        """Hear when `ready` changes, when any target changes, or of each new observation."""
        if status:
            self._on_status.add(status)
        if topology:
            self._on_topology.add(topology)
        if observation:
            self._on_observation.add(observation)

    def subscribe(self, name: str, type: builtins.type[T], listener: Callable[[T], object]) -> None:
        """Hear the adapter's events of one name. Call it while the service is constructed."""
        listeners = self._subscribers[name]

        def unlist() -> None:
            # An adapter asks its provider for every name that is listed.
            if not listeners:
                self._subscribers.pop(name, None)

        on_withdrawal(unlist)
        listeners.add(lambda data: listener(msgspec.convert(data, type)))

    async def read(self, reader: str, answer: builtins.type[T], /, **query: Any) -> T:
        """Ask one of the adapter's readers. Raises `Refusal` if it cannot answer."""
        with anyio.move_on_after(_READ_TIMEOUT_S):
            return msgspec.convert(await self._readers.call(reader, query), answer)
        raise Refusal("PROVIDER_TIMEOUT", f"{self.name} did not answer in {_READ_TIMEOUT_S} s.")

    def _replace(self, targets: Iterable[Target], observations: Mapping[str, Observation]) -> None:
        named = {target.name: target for target in targets}
        changed = named != self.targets or not self.loaded
        # A name that now means another device must not inherit the old one's state.
        self._observations = {
            name: seen
            for name, seen in self._observations.items()
            if name in named and named[name].id == self.targets[name].id
        }
        fresh = {
            name: seen
            for name, seen in observations.items()
            if name in named and seen != self._observations.get(name)
        }
        self._observations.update(fresh)
        self.targets, self.loaded = named, True
        self._by_id = {target.id: target for target in named.values() if target.id}
        if changed:
            notify(self._on_topology)
        for name, seen in fresh.items():
            notify(self._on_observation, named[name], seen)

    def _forget(self) -> None:
        """Its adapter failed to start, so nothing that it reported stands."""
        was_ready, self.ready = self.ready, False
        self._replace((), {})
        self.loaded = False
        if was_ready:
            notify(self._on_status)

    def _observe(self, name: str, observation: Observation) -> None:
        if name in self.targets and observation != self._observations.get(name):
            self._observations[name] = observation
            notify(self._on_observation, self.targets[name], observation)


class Located(msgspec.Struct, frozen=True):
    """A target with its provider, and the two ways to write it."""

    provider: Provider
    target: Target

    @property
    def name(self) -> str:
        """`adapter/name`, as people write it."""
        return f"{self.provider.name}/{self.target.name}"

    @property
    def identity(self) -> str:
        """`adapter/#id`, which survives a rename. A target with no stable id has only its name."""
        return target_identity(self.provider.name, self.target.id) if self.target.id else self.name
