"""The states of the declared devices, as one connection has heard them.

A state is never guessed from a command.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from onceward import Observation
from onceward_adapters.mqtt.devices import Signal, Wiring


class DeviceStates:
    """Whether each device is on, and whether it is there."""

    def __init__(self, wirings: Mapping[str, Wiring]) -> None:
        self._wirings = wirings
        self._is_on: dict[str, bool | None] = {}
        self._alive: dict[Signal, bool | None] = {}
        self.names_by_topic: dict[str, set[str]] = defaultdict(set)
        for name, wiring in wirings.items():
            for signal in (*wiring.state, *wiring.availability):
                self.names_by_topic[signal.topic].add(name)

    def hear(self, topic: str, payload: bytes) -> Iterator[str]:
        """Yield the devices that the message is about."""
        for name in self.names_by_topic.get(topic, ()):
            wiring = self._wirings[name]
            for signal in wiring.state:
                # A JSON message without the field is about something else, such as power use.
                if signal.topic == topic and (
                    (value := signal.read(payload)) is not None or not signal.field
                ):
                    self._is_on[name] = value
            for signal in wiring.availability:
                if signal.topic == topic:
                    self._alive[signal] = signal.read(payload)
            yield name

    def silent(self) -> Iterator[tuple[str, Signal]]:
        """The devices that have yet to say, in words that they should, whether they are there."""
        for name, wiring in self._wirings.items():
            for signal in wiring.availability:
                if signal.required and self._alive.get(signal) is None:
                    yield name, signal

    def observation(self, name: str, now_ms: int) -> Observation:
        """What has been heard of one device."""
        available = all(
            not signal.required if (alive := self._alive.get(signal)) is None else alive
            for signal in self._wirings[name].availability
        )
        is_on = self._is_on.get(name)
        if is_on is None or not available:
            return Observation(available=available, observed_at_ms=now_ms)
        state = "on" if is_on else "off"
        return Observation(
            available=True, observed_at_ms=now_ms, state=state, values={"is_on": is_on}
        )
