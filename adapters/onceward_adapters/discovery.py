"""Which MQTT topics would configure Home Assistant, if their prefix were its discovery prefix."""

import re

_COMPONENTS = (
    "alarm_control_panel|binary_sensor|button|camera|climate|cover|date|datetime|device"
    "|device_automation|device_tracker|event|fan|humidifier|image|infrared|lawn_mower|light|lock"
    "|notify|number|scene|select|sensor|siren|switch|tag|text|time|update|vacuum|valve|water_heater"
)


def has_discovery_shape(topic: str) -> bool:
    """Whether it is `PREFIX/COMPONENT/[NODE/]OBJECT/config`, all that Home Assistant listens to."""
    return re.fullmatch(rf".+/({_COMPONENTS})(/[^/]+){{1,2}}/config", topic) is not None
