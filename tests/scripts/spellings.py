"""Ways to write a script that Home Assistant takes, each with the calls that it makes of it."""

LAMP_ON = ("light.turn_on", "light.lamp", {"value": True})
PLUG_ON = ("switch.turn_on", "switch.plug", {"value": True})
SLOW_OFF, PLUG_OFF = (
    ("switch.turn_off", f"switch.{name}", {"value": False}) for name in ("slow", "plug")
)


def _published(**data):
    message = {"topic": "lab/t", "payload": "", "qos": 0, "retain": False}
    return "mqtt.publish", "@mqtt", message | data


def _set(slot):
    return "zwave_js.set_lock_usercode", "lock.node_2", {"code_slot": slot, "usercode": "0123"}


_ON = "action: light.turn_on"
_LAMP = f"{_ON}, entity_id: light.lamp"
_OFF = "action: switch.turn_off"
_PUBLISH = "action: mqtt.publish, data: {topic: lab/t"
_SET = "action: zwave_js.set_lock_usercode, data: {entity_id: lock.node_2, usercode: '0123'"

_STEPS = [
    (_LAMP, [LAMP_ON]),
    (_ON + ", data: {entity_id: light.lamp}", [LAMP_ON]),
    (_ON + ", data_template: {entity_id: light.lamp}", [LAMP_ON]),
    (_ON + ", target: {entity_id: light.lamp, device_id: [], area_id: []}", [LAMP_ON]),
    (_ON + ", target: {entity_id: light.lamp}, data: {entity_id: light.other}", [LAMP_ON]),
    (_LAMP + ", target: {entity_id: light.other}", [LAMP_ON]),
    ("service: Light.Turn_On, entity_id: Light.Lamp", [LAMP_ON]),
    ("service_template: light.turn_on, entity_id: light.lamp", [LAMP_ON]),
    (_LAMP + ", enabled: true, continue_on_error: false, note: Hi, metadata: {a: 1}", [LAMP_ON]),
    (f"sequence: [{{delay: 9, enabled: 'off'}}, {{{_LAMP}, enabled: 'yes'}}]", [LAMP_ON]),
    (_OFF + ", target: {entity_id: [switch.slow, switch.plug]}", [SLOW_OFF, PLUG_OFF]),
    (_OFF + ", entity_id: 'switch.slow, switch.plug, switch.slow'", [SLOW_OFF, PLUG_OFF]),
    ("action: homeassistant.turn_on, entity_id: [light.lamp, switch.plug]", [LAMP_ON, PLUG_ON]),
    (_SET + ', code_slot: "6"}', [_set(6)]),
    (_SET + ", code_slot: 7.0}", [_set(7)]),
    (_PUBLISH + ", retain: 'true', qos: '1'}", [_published(retain=True, qos=1)]),
    (_PUBLISH + ", retain: 1, qos: 1.0}", [_published(retain=True, qos=1)]),
    (_PUBLISH + ", retain: 'Off', evaluate_payload: 'false'}", [_published()]),
    ("action: mqtt.publish, data: {topic: 12, payload: 7}", [_published(topic="12", payload="7")]),
    (_PUBLISH + ", payload: a}, data_template: {payload: b}", [_published(payload="b")]),
]

SPELLINGS = [
    *((f"sequence: [{{{step}}}]", calls) for step, calls in _STEPS),
    (f"sequence: {{{_LAMP}}}", [LAMP_ON]),
    (f"fields: {{}}\nvariables: {{}}\nsequence: [{{{_LAMP}}}]", [LAMP_ON]),
]
