"""Asks Home Assistant for its MQTT discovery prefix, before a publish that could be under it.

The owner can change the prefix there at any time, so the answer is never kept.
"""

import msgspec
from msgspec import Struct

from onceward import Refusal
from onceward_adapters.discovery import has_discovery_shape
from onceward_adapters.homeassistant.asking import ask, over_rest
from onceward_adapters.homeassistant.session import Session

_WHAT = "MQTT's options"


class _Entry(Struct):
    entry_id: str


class _Options(Struct):
    discovery_prefix: str | None = None


class _Config(Struct):
    data: _Options
    options: _Options


class _Report(Struct):
    mqtt_config: _Config


class _Diagnostics(Struct):
    data: _Report


async def check_unused(session: Session, topic: str) -> None:
    """Raise `Refusal` unless the topic is known to be none of Home Assistant's discovery."""
    if not has_discovery_shape(topic):
        return
    unknown = Refusal(
        "TOPIC_DENIED",
        "The topic has the shape of a discovery topic, and Home Assistant's diagnostics did not "
        "say which discovery prefix it uses. Use another.",
    )
    command = {"type": "config_entries/get", "domain": "mqtt"}
    for entry in await ask(session, _WHAT, command, list[_Entry], unknown):
        path = f"/diagnostics/config_entry/{entry.entry_id}"
        reply = await over_rest(session, _WHAT, "GET", path)
        try:
            config = msgspec.json.decode(reply.body, type=_Diagnostics).data.mqtt_config
        except msgspec.DecodeError:
            raise unknown from None
        prefix = config.options.discovery_prefix or config.data.discovery_prefix
        if prefix and topic.startswith(f"{prefix}/"):
            raise Refusal(
                "TOPIC_DENIED", "The topic is under Home Assistant's discovery prefix. Use another."
            )
