"""The names that were built in from the start. No stranger's plugin can have held one.

Any other built-in is new, and yields to a stranger that has its name. Never add to these.
"""

PLUGINS = frozenset(
    {"announce", "cloudlink", "console", "esphome", "events", "fire_event", "homeassistant"}
    | {"http", "identity", "lock_code", "media_stop", "mqtt", "mqtt_publish", "passes", "power"}
    | {"scripts", "select_option", "timeline"}
)
CAPABILITIES = frozenset(
    {"device.power.set.v1", "event.fire.v1", "media.stop.v1", "mqtt.publish.v1", "script.run.v1"}
    | {"select.option.set.v1", "voice.announce.v1"}
    | {"zwave_js.clear_lock_usercode.v1", "zwave_js.set_lock_usercode.v1"}
)
