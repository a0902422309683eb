"""What any binding may ask of Home Assistant: one action, on the one target that was granted."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from onceward import Operation, Refusal, Target
from onceward_adapters.homeassistant import wire
from onceward_adapters.homeassistant.actions import EntityAction, slots_named
from onceward_adapters.homeassistant.exclusions import is_excluded_action
from onceward_adapters.homeassistant.topology import EVENTS, MQTT

FIRE = "event.fire"
PUBLISH = "mqtt.publish"

_MAX_DEPTH = 8
# To a Z-Wave lock index 0 means every slot or user, and to a Matter lock 65534 does.
_ONE_SLOT = range(1, 65_534)
_DISCOVERY_PREFIXES = ("homeassistant", "tasmota/discovery")
_ADDRESS_KEY = re.compile(
    r"(.*_)?((entity|device|area|floor|label|entry)_ids?|entity|entities)|targets?|group_members"
)


class _Publish(Struct, forbid_unknown_fields=True):
    topic: Annotated[str, Meta(pattern=r"\A[^$+#\x00-\x1f][^+#\x00-\x1f]*\Z", max_length=1024)]
    payload: str = ""
    qos: Annotated[int, Meta(ge=0, le=2)] = 0
    retain: bool = False


class _Fire(Struct, forbid_unknown_fields=True):
    event: Annotated[str, Meta(pattern=r"\Aonceward_[a-z0-9_]+\Z", max_length=64)]
    data: dict[str, Any] = {}


def check(
    target: Target, operation: Operation, actions: Mapping[str, EntityAction], discovery_prefix: str
) -> None:
    """Raise `Refusal` if the operation could reach beyond its target."""
    if target.name == MQTT.name:
        _check_publish(operation, discovery_prefix)
    elif target.name == EVENTS.name:
        _check_fire(operation)
    else:
        _check_entity_action(target, operation, actions)


def needs_admin(operation: Operation) -> bool:
    """Those that are known to. Home Assistant does not say which actions do."""
    return operation.name in (FIRE, PUBLISH) or operation.name.startswith("zwave_js.")


def _check_publish(operation: Operation, discovery_prefix: str) -> None:
    if operation.name != PUBLISH:
        raise _denied(f"{MQTT.name} takes only {PUBLISH}.")
    try:
        topic = msgspec.convert(operation.data, _Publish).topic
    except msgspec.ValidationError:
        raise _denied(
            f"{PUBLISH} takes a topic with no wildcard or leading $, a text payload, a qos of 0 "
            "to 2 and retain, and nothing else."
        ) from None
    prefixes = (discovery_prefix.rstrip("/"), *_DISCOVERY_PREFIXES)
    if any(f"{topic}/".startswith(f"{prefix}/") for prefix in prefixes):
        raise Refusal("TOPIC_DENIED", "Discovery topics configure Home Assistant. Use another.")


def _check_fire(operation: Operation) -> None:
    if operation.name != FIRE:
        raise _denied(f"{EVENTS.name} takes only {FIRE}.")
    try:
        data = msgspec.convert(operation.data, _Fire).data
    except msgspec.ValidationError:
        raise _denied(
            f"{FIRE} takes data and an event named onceward_ and then lower-case letters, digits "
            "or underscores, 64 characters at most."
        ) from None
    _check_data(data)


def _check_entity_action(
    target: Target, operation: Operation, actions: Mapping[str, EntityAction]
) -> None:
    name, traits = operation.name, target.traits
    if target.excluded:
        raise Refusal("TARGET_EXCLUDED", f"{target.name} never takes a job: {target.excluded}")
    # Home Assistant also takes `all` and lists with commas where an entity id belongs.
    if not re.fullmatch(wire.ENTITY_ID, target.name) or not re.fullmatch(wire.ENTITY_ID, name):
        raise _denied("An action and an entity id are both written domain.name, in lower case.")
    if is_excluded_action(name):
        raise _denied(f"{name} is excluded for good.")
    if name.partition(".")[0] not in (traits.kind, traits.origin):
        raise _denied(f"{name} is not of the domain or the integration of {target.name}.")
    action = actions.get(name)
    if action is None or not action.applies_to(traits):
        raise _denied(f"Home Assistant has no action {name} that takes {target.name} as target.")
    if named := action.address_fields.intersection(operation.data):
        raise _denied(f"The field {min(named)} of {name} reaches beyond the target.")
    _check_data(operation.data)
    _check_slots(operation)


def _check_slots(operation: Operation) -> None:
    if operation.name == "zwave_js.delete_all_users":
        raise _denied(f"{operation.name} would clear every code of the lock.")
    if any(slot not in _ONE_SLOT for slot in slots_named(operation)):
        raise _denied(f"{operation.name} must name one slot or user, from 1 to 65533.")


def _check_data(value: Any, depth: int = 0) -> None:
    if depth > _MAX_DEPTH:
        raise _denied(f"An operation's data is limited to {_MAX_DEPTH} levels.")
    if isinstance(value, str) and ("{{" in value or "{%" in value):
        raise _denied("An operation's data cannot hold a template.")
    if isinstance(value, dict):
        if any(_ADDRESS_KEY.fullmatch(key.strip().lower()) for key in value):
            raise _denied(
                "An operation's data cannot name an entity, device, area or other target."
            )
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            _check_data(item, depth + 1)


def _denied(detail: str) -> Refusal:
    return Refusal("OPERATION_DENIED", detail)
