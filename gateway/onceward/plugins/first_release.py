"""The names that were built in from the start, so that no stranger's plugin can have held one.

Any other built-in is new, and yields to a stranger that has its name. Never add to these.
"""

PLUGINS = frozenset(
    {"announce", "cloudlink", "console", "esphome", "events", "fire_event", "homeassistant"}
    | {"http", "identity", "lock_code", "media_stop", "mqtt", "mqtt_publish", "passes", "power"}
    | {"scripts", "select_option", "timeline"}
)
COMMANDS = frozenset(
    {"audit", "backup", "check", "clock", "cloudlink", "confirm", "conformance", "console", "demo"}
    | {"doctor", "esphome", "events", "init", "jobs", "new-plugin", "plugins", "reload", "restore"}
    | {"run", "scripts", "send", "status", "targets", "tokens"}
)
CAPABILITIES = {
    "device.power.set.v1": ("homeassistant", "esphome", "mqtt"),
    "event.fire.v1": ("homeassistant",),
    "media.stop.v1": ("homeassistant",),
    "mqtt.publish.v1": ("homeassistant", "mqtt"),
    "script.run.v1": ("scripts",),
    "select.option.set.v1": ("homeassistant",),
    "voice.announce.v1": ("homeassistant",),
    "zwave_js.clear_lock_usercode.v1": ("homeassistant",),
    "zwave_js.set_lock_usercode.v1": ("homeassistant",),
}
"""Each with the adapter types that it was bound to."""
