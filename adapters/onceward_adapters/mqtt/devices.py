"""A declared device: its table and its preset become one complete wiring, or an error at load."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from onceward import Settings
from onceward_adapters.mqtt import topics

Text = Annotated[str, Meta(min_length=1, max_length=topics.MAX_TOPIC_CHARS)]
Endpoint = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9_]{1,64}\Z",
        description='Give a number, or for zigbee2mqtt what follows state_, such as "left".',
    ),
]
Payload = Annotated[str, Meta(max_length=8192)]


class Signal(Struct, frozen=True):
    """A yes or a no that is heard on a topic."""

    topic: str
    yes: str
    no: str
    field: str | None = None
    required: bool = True
    """For availability: whether silence means no."""
    yields: bool = False
    """For availability: whether a fresh report of state outweighs silence, or a retained no."""
    inside: str | None = None
    """If set, only JSON counts, and the field may also be in the object of this name."""

    def read(self, payload: bytes) -> bool | None:
        """A JSON field is compared as it is written, so `true` and `1` are words too."""
        try:
            word = payload.decode().strip()
            if self.field and (self.inside or word.startswith("{")):
                members = json_members(payload)
                inner = members.get(self.inside or "")
                value = (inner if isinstance(inner, dict) else members).get(self.field)
                word = value if isinstance(value, str) else msgspec.json.encode(value).decode()
        except (ValueError, RecursionError):
            return None
        return {self.yes.strip(): True, self.no.strip(): False}.get(word)


def json_members(payload: bytes) -> dict[str, Any]:
    """The members of a payload that is a JSON object. Any other has none."""
    try:
        return msgspec.json.decode(payload, type=dict[str, Any])
    except (ValueError, RecursionError):
        return {}


class Wiring(Struct, frozen=True, kw_only=True):
    """The topics and payloads by which a device is commanded and heard."""

    command_topic: str = ""
    payload_on: str = "ON"
    payload_off: str = "OFF"
    state: tuple[Signal, ...] = ()
    availability: tuple[Signal, ...] = ()
    branches: tuple[str, ...] = ()
    """Where else the device takes commands."""
    greeting: tuple[str, str] | None = None
    """A topic and payload that make it say that it is there, and switch nothing."""

    @property
    def topics(self) -> set[str]:
        """Every exact topic that it uses."""
        exact = (each.topic for each in (*self.state, *self.availability) if not each.inside)
        return {self.command_topic, *exact}


class DeviceSettings(Settings, frozen=True, kw_only=True):
    """The table of one declared device."""

    kind: Annotated[
        Literal["switch", "light", "fan"], Meta(description="Choose switch, light or fan.")
    ] = "switch"
    title: Annotated[str, Meta(min_length=1, max_length=128)] | None = None
    preset: (
        Annotated[
            Literal["tasmota", "zigbee2mqtt", "shelly", "shelly-gen1"],
            Meta(description="Choose tasmota, zigbee2mqtt, shelly or shelly-gen1."),
        ]
        | None
    ) = None
    topic: Text | None = None
    base_topic: Text | None = None
    channel: Annotated[int, Meta(ge=0, le=99)] | Endpoint | None = None
    command_topic: Text | None = None
    payload_on: Payload | None = None
    payload_off: Payload | None = None
    state_topic: Text | None = None
    state_field: Text | None = None
    state_on: Text | None = None
    state_off: Text | None = None
    availability_topic: Text | None = None
    payload_available: Text | None = None
    payload_not_available: Text | None = None

    def __post_init__(self) -> None:
        for key, needed in _NEEDS.items():
            if getattr(self, key) is not None and getattr(self, needed) is None:
                raise ValueError(f"{key} needs {needed}")
        if self.preset and not self.topic:
            raise ValueError("a preset needs topic: the device's own topic, name or prefix")
        if self.base_topic and self.preset != "zigbee2mqtt":
            raise ValueError("base_topic is only for the preset zigbee2mqtt")
        if isinstance(self.channel, str) and self.preset != "zigbee2mqtt":
            raise ValueError("only zigbee2mqtt has named channels. Give a number, without quotes")
        self._check_own_name()
        wiring = self.wiring()
        if not wiring.command_topic:
            raise ValueError("give command_topic, or a preset and its topic")
        if wiring.payload_on == wiring.payload_off:
            raise ValueError("payload_on and payload_off must differ")
        for signal in (*wiring.state, *wiring.availability):
            if signal.yes == signal.no:
                raise ValueError(f"the two values expected on {signal.topic} must differ")
        for topic in sorted(wiring.topics):
            if why := topics.unfit(topic):
                raise ValueError(f"{topic[:80]!r} cannot be used: {why}")

    def _check_own_name(self) -> None:
        """A broker accepts a command on a topic that nothing hears, so a slip would stay silent."""
        for name in filter(None, (self.topic, self.base_topic)):
            if name != name.strip(" /"):
                raise ValueError(f"{name[:80]!r} must not start or end with a space or a /")
        added = {
            "tasmota": ("cmnd", "stat", "tele"),
            "zigbee2mqtt": (self.base_topic or "zigbee2mqtt",),
            "shelly-gen1": ("shellies",),
        }
        for prefix in added.get(self.preset or "", ()):
            if (self.topic or "").startswith(f"{prefix}/"):
                raise ValueError(f"topic is only the device's own part: the preset adds {prefix}/")

    def wiring(self) -> Wiring:
        """What the table says replaces what its preset says."""
        preset = _PRESETS[self.preset](self) if self.preset else Wiring()
        command = self.command_topic or preset.command_topic
        on = preset.payload_on if self.payload_on is None else self.payload_on
        off = preset.payload_off if self.payload_off is None else self.payload_off
        state, availability = preset.state, preset.availability
        if self.state_topic:
            yes, no = (state[0].yes, state[0].no) if state else (on, off)
            field = self.state_field or (state[0].field if state else None)
            state = (Signal(self.state_topic, self.state_on or yes, self.state_off or no, field),)
        if self.availability_topic:
            usual = availability[0] if availability else Signal("", "online", "offline")
            yes, no = self.payload_available or usual.yes, self.payload_not_available or usual.no
            availability = (Signal(self.availability_topic, yes, no, "state"),)
        # Tasmota's Backlog can switch a relay from a neighbouring topic, preset or not.
        nearby = (command.rpartition("/")[0],) if "cmnd" in command.split("/")[:-1] else ()
        return Wiring(
            command_topic=command,
            payload_on=on,
            payload_off=off,
            state=state,
            availability=availability,
            branches=(command, *nearby, *preset.branches),
            greeting=None if self.availability_topic else preset.greeting,
        )


_NEEDS = {
    "topic": "preset",
    "channel": "preset",
    "state_field": "state_topic",
    "state_on": "state_topic",
    "state_off": "state_topic",
    "payload_available": "availability_topic",
    "payload_not_available": "availability_topic",
}


def _tasmota(device: DeviceSettings) -> Wiring:
    if device.channel == 0:
        raise ValueError("Tasmota's channels start at 1, and POWER0 would switch them all")
    power, reports = f"POWER{device.channel or ''}", f"stat/{device.topic}"
    # The first relay has a number only on a device with several, or under SetOption26.
    names = dict.fromkeys((power, "POWER", "POWER1") if device.channel in (None, 1) else (power,))
    state = [Signal(f"{reports}/{name}", "ON", "OFF", name) for name in names]
    state += [Signal(f"tele/{device.topic}/STATE", "ON", "OFF", name) for name in names]
    # Any command's answer may carry it: on RESULT or, under SetOption4, on the command's own name.
    state += [Signal(f"{reports}/+", "ON", "OFF", name, inside="StatusSTS") for name in names]
    return Wiring(
        command_topic=f"cmnd/{device.topic}/{power}",
        state=tuple(state),
        availability=(Signal(f"tele/{device.topic}/LWT", "Online", "Offline", yields=True),),
        branches=("cmnd/tasmotas", reports),
    )


def _zigbee2mqtt(device: DeviceSettings) -> Wiring:
    base = device.base_topic or "zigbee2mqtt"
    own = f"{base}/{device.topic}"
    field = "state"
    if device.channel not in (None, field):
        named = device.channel if isinstance(device.channel, str) else f"l{device.channel}"
        field += "_" + named.removeprefix("state_")
    return Wiring(
        command_topic=f"{own}/set",
        payload_on=f'{{"{field}":"ON"}}',
        payload_off=f'{{"{field}":"OFF"}}',
        state=(Signal(own, "ON", "OFF", field),),
        availability=(
            Signal(f"{base}/bridge/state", "online", "offline", "state"),
            # Zigbee2MQTT publishes this only if its availability feature is on.
            Signal(
                f"{own}/availability", "online", "offline", "state", required=False, yields=True
            ),
        ),
        branches=(own, f"{base}/bridge"),
    )


def _shelly(device: DeviceSettings) -> Wiring:
    switch = f"switch:{device.channel or 0}"
    return Wiring(
        command_topic=f"{device.topic}/command/{switch}",
        payload_on="on",
        payload_off="off",
        state=(Signal(f"{device.topic}/status/{switch}", "true", "false", "output"),),
        availability=(Signal(f"{device.topic}/online", "true", "false", yields=True),),
        branches=(f"{device.topic}", "shellies/command"),
    )


def _shelly_gen1(device: DeviceSettings) -> Wiring:
    own = f"shellies/{device.topic}"
    relay = f"{own}/relay/{device.channel or 0}"
    return Wiring(
        command_topic=f"{relay}/command",
        payload_on="on",
        payload_off="off",
        state=(Signal(relay, "on", "off"),),
        availability=(Signal(f"{own}/online", "true", "false", yields=True),),
        branches=(own, "shellies/command"),
        greeting=(f"{own}/command", "announce"),  # By default it does not retain `online`.
    )


_PRESETS = {
    "tasmota": _tasmota,
    "zigbee2mqtt": _zigbee2mqtt,
    "shelly": _shelly,
    "shelly-gen1": _shelly_gen1,
}
