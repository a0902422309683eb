"""`mqtt.publish.v1`: publish one listed message.

It is never a way around the gateway.
"""

import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from onceward import (
    Arguments,
    Binding,
    Capability,
    Control,
    Operation,
    Refusal,
    Step,
    Traits,
    hookimpl,
)

onceward_api = 1

# The owner can change a bridge's prefix, so its topics are known by their shape. A discovery
# prefix of the owner's own is the adapter's to know.
_EXCLUDED = {
    r"(homeassistant|tasmota/discovery|esphome/discover)(/.*)?": "Home Assistant's discovery",
    r".+/bridge/request/.+": "the administration of Zigbee2MQTT",
    r".+/_CLIENTS/.+": "the administration of Z-Wave JS UI",
}


class Message(Arguments, frozen=True):
    """One message, and how to publish it."""

    topic: Annotated[str, Meta(min_length=1, max_length=512)]
    payload: Annotated[str, Meta(max_length=8192)] = ""
    qos: Literal[0, 1, 2] = 0
    retain: bool = False


def check(message: Message, _: Traits) -> None:
    """Refuse a wildcard, and a topic that configures something."""
    topic = message.topic
    if topic.startswith("$") or {"+", "#"} & set(topic) or not topic.isprintable():
        raise Refusal(
            "TOPIC_DENIED",
            "The topic must be one exact topic: no +, #, no-break space or control character, and "
            "no leading $.",
        )
    for shape, purpose in _EXCLUDED.items():
        if re.fullmatch(shape, topic):
            raise Refusal(
                "TOPIC_DENIED",
                f"The topic belongs to {purpose}, and configuration is never delegated.",
            )


PUBLISH = Capability(
    id="mqtt.publish.v1",
    summary="Publish one listed message to one listed topic.",
    sentence="publish a message to the topic {topic}",
    arguments=Message,
    controls=(Control(argument="qos", label="QoS"),),
    kinds=("mqtt",),
    check=check,
    secret_fields=("payload",),
    pinned_fields=("topic", "payload", "qos", "retain"),
    threats=(
        "The holder causes whatever the subscribers of a listed topic do with a listed payload, "
        "and a retained message acts again on each later subscriber. Wildcards, discovery topics "
        "and the administration topics of Zigbee2MQTT and Z-Wave JS UI are refused."
    ),
    steps=(
        Step(
            action="mqtt.publish",
            target="@mqtt",
            templated=("payload",),
            free_text=("payload",),
            # Home Assistant refuses `encoding`, so it is never sent.
            tolerates={"encoding": ("utf-8", "UTF-8"), "evaluate_payload": (False,)},
        ),
    ),
)


def as_publish(message: Message, _: Traits) -> Operation:
    """The operation that both adapters take."""
    return Operation("mqtt.publish", msgspec.structs.asdict(message))


@hookimpl
def register_capabilities() -> list[Capability[Message]]:
    """Offer this module's capabilities to the gateway."""
    return [PUBLISH]


@hookimpl
def register_bindings() -> list[Binding[Message]]:
    """Say how each adapter carries them out."""
    return [
        Binding(
            capability=PUBLISH.id,
            adapter=adapter,
            operations=("mqtt.publish",),
            translate=as_publish,
        )
        for adapter in ("homeassistant", "mqtt")
    ]
