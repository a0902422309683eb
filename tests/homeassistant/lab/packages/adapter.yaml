# The entities that homes.py gives the virtual home too, here on their real platforms.
mqtt:
  - switch:
      - name: Relay
        unique_id: relay
        default_entity_id: switch.relay
        command_topic: adapter/relay
        device:
          name: Porch box
          model: Box 2
          suggested_area: Porch
          identifiers: [porch-box]
          connections: [[mac, "AA:BB:CC:00:11:22"]]
      - {name: First, unique_id: first, command_topic: adapter/first}
      - {name: Second, unique_id: second, command_topic: adapter/second}
      - {name: Reset, unique_id: reset, command_topic: adapter/reset, entity_category: config}
  - button: {name: Reboot, unique_id: reboot, command_topic: adapter/reboot, device_class: restart}
  - select: {name: Mode, unique_id: mode, command_topic: adapter/mode, options: [day, night]}
  - cover:
      name: Blind
      unique_id: blind
      device_class: blind
      command_topic: adapter/blind
      position_topic: adapter/blind/position
      set_position_topic: adapter/blind/position
  # These have only their real selves, for the table of points.
  - light: {name: Bulb, unique_id: bulb, schema: json, command_topic: adapter/bulb, brightness: true, supported_color_modes: [color_temp], color_temp_kelvin: true}
  - fan: {name: Vent, unique_id: vent, command_topic: adapter/vent, percentage_command_topic: adapter/vent/speed}
  - binary_sensor: {name: Motion, unique_id: motion, state_topic: adapter/motion}
  - sensor: {name: Power, unique_id: power, state_topic: adapter/power, unit_of_measurement: W}
  - number: {name: Level, unique_id: level, command_topic: adapter/level}
  - climate:
      name: Heating
      unique_id: heating
      temperature_command_topic: adapter/heating/set
      current_temperature_topic: adapter/heating/now
  - event: {name: Bell, unique_id: bell, state_topic: adapter/bell, event_types: [ring]}
trimmed:
template:
  - switch:
      - name: Gate
        unique_id: gate
        turn_on:
          - {action: input_boolean.turn_on, target: {entity_id: input_boolean.door}}
          - {action: notify.lost_phone}
        turn_off:
          - {action: input_boolean.turn_off, target: {entity_id: input_boolean.door}}
          - {action: mqtt.publish, data: {topic: adapter/gate}}  # Only for an administrator.
switch:
  - {platform: group, name: Pair, unique_id: pair, entities: [switch.relay, switch.plug]}
  - {platform: group, name: Mixed, unique_id: mixed, entities: [switch.relay, switch.shell]}
  - platform: wake_on_lan
    name: Desktop
    mac: "02:00:00:00:00:01"
    broadcast_address: 127.0.0.1
    turn_off:
      - {action: input_boolean.turn_on, target: {entity_id: input_boolean.door}}
      - {action: notify.lost_phone}
