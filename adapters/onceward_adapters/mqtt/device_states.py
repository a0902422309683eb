"""The states of the declared devices, as one connection has heard them.

A state is never guessed from a command.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from onceward import Observation
from onceward_adapters.mqtt.connection import Message
from onceward_adapters.mqtt.devices import Signal, Wiring, json_members

_MAX_FIELDS = 32


class DeviceStates:
    """Whether each device is on, and whether it is there."""

    def __init__(self, wirings: Mapping[str, Wiring]) -> None:
        self._wirings = wirings
        self._is_on: dict[str, bool | None] = {}
        self._retained_states: dict[str, dict[str, bool | None]] = defaultdict(dict)
        self._reported_live: set[str] = set()
        self._alive: dict[Signal, bool | None] = {}
        self._said_live: set[Signal] = set()
        self._state_fields: dict[str, set[str]] = defaultdict(set)
        self.names_by_topic: dict[str, set[str]] = defaultdict(set)
        for name, wiring in wirings.items():
            for signal in (*wiring.state, *wiring.availability):
                self.names_by_topic[signal.topic].add(name)

    def hear(self, message: Message) -> Iterator[str]:
        """Yield the devices that the message is about."""
        topics = (message.topic, message.topic.rpartition("/")[0] + "/+")
        for name in {name for topic in topics for name in self.names_by_topic.get(topic, ())}:
            wiring = self._wirings[name]
            for signal in wiring.state:
                if signal.topic in topics:
                    self._hear_state(name, signal, message)
            for signal in wiring.availability:
                if signal.topic in topics:
                    self._alive[signal] = signal.read(message.payload)
                    self._said_live |= set() if message.retained else {signal}
            yield name

    def _hear_state(self, name: str, signal: Signal, message: Message) -> None:
        # A JSON message without the field is about something else, such as power use.
        if (value := signal.read(message.payload)) is not None or not signal.field:
            self._note_state(name, value, message)
        if (signal.field or "").startswith("state") and len(self._state_fields[name]) < _MAX_FIELDS:
            fields = json_members(message.payload).items()
            self._state_fields[name] |= {key[:64] for key, word in fields if word in ("ON", "OFF")}
        if not message.retained:
            for each in self._wirings[name].availability:
                if each.yields and each not in self._said_live:
                    self._alive[each] = True

    def _note_state(self, name: str, is_on: bool | None, message: Message) -> None:
        """Retained messages have no age: they yield to a live one, and count only if they agree."""
        if not message.retained:
            self._reported_live.add(name)
            self._is_on[name] = is_on
        elif name not in self._reported_live:
            self._retained_states[name][message.topic] = is_on
            agree = len({*self._retained_states[name].values()}) == 1
            self._is_on[name] = is_on if agree else None

    def is_awaited(self) -> bool:
        """Whether some device has yet to say, in words that it should, whether it is there."""
        return any(
            signal.required and self._alive.get(signal) is None
            for wiring in self._wirings.values()
            for signal in wiring.availability
        )

    def absence(self, name: str) -> str:
        """Why a device counts as away, naming the topic. Empty if it is there."""
        for signal in self._wirings[name].availability:
            alive = self._alive.get(signal)
            if alive is None and signal.required:
                return f"{signal.topic} has not said {signal.yes!r}"
            if alive is False:
                old = "" if signal in self._said_live else ", in a retained message that may be old"
                return f"{signal.topic} says {signal.no!r}{old}"
        return ""

    def other_channels(self, name: str) -> list[str]:
        """The fields in which a device reports on or off, unless its table's is among them."""
        heard = sorted(
            each for each in self._state_fields.get(name, ()) if each.startswith("state")
        )
        return [] if any(each.field in heard for each in self._wirings[name].state) else heard

    def observation(self, name: str, now_ms: int) -> Observation:
        """What has been heard of one device."""
        absence, is_on = self.absence(name), self._is_on.get(name)
        if is_on is None or absence:
            return Observation(available=not absence, observed_at_ms=now_ms, absence=absence)
        state = "on" if is_on else "off"
        return Observation(
            available=True, observed_at_ms=now_ms, state=state, values={"is_on": is_on}
        )
