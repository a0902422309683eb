# A device with an entity for each everyday capability, and some that must be refused.
esphome:
  name: lounge
host:
  mac_address: "06:35:69:00:00:03"
logger:
mdns:
  disabled: true
api:
  port: 6055
  reboot_timeout: 0s
external_components:
  - source: components
output:
  - {platform: template, id: plain_out, type: binary, write_action: [lambda: ""]}
  - platform: template
    id: dimmer_out
    type: float
    write_action:
      - lambda: 'if (state > 0) ESP_LOGI("t", "EFFECT dimmer %.0f", state * 100);'
light:
  - {platform: binary, name: Lamp, output: plain_out}
  - {platform: monochromatic, name: Dimmer, output: dimmer_out, gamma_correct: 1, default_transition_length: 0s}
fan:
  - platform: template
    name: Fan
    speed_count: 3
    on_speed_set: [logger.log: {format: "EFFECT fan %d", args: [x]}]
  - {platform: template, name: Extractor}
climate:
  - platform: template
    name: Hall
    supported_modes: ["OFF", HEAT]
    restore_mode: NO_RESTORE
    visual: {min_temperature: 7, max_temperature: 28, temperature_step: 0.5}
    set_target_temperature_action: [logger.log: {format: "EFFECT hall %.0f tenths", args: [x * 10]}]
cover:
  - platform: template
    name: Blind
    device_class: blind
    optimistic: true
    has_position: true
    position_action: [logger.log: {format: "EFFECT blind %.0f", args: [pos * 100]}]
  - platform: template
    name: Garage
    device_class: garage
    optimistic: true
    open_action: [logger.log: "EFFECT garage open"]
    close_action: [logger.log: "EFFECT garage close"]
  - {platform: template, name: Unclassed, optimistic: true, open_action: [logger.log: "EFFECT unclassed"]}
lock:
  - {platform: template, name: Door, optimistic: true, unlock_action: [logger.log: "EFFECT unlock"]}
media_player:
  - {platform: player, name: Radio}
button:
  - {platform: template, name: Chime, on_press: [logger.log: "EFFECT chime"]}
  - {platform: restart, name: Restart}
  - {platform: shutdown, name: Shutdown}
sensor:
  - {platform: template, name: Last entered, lambda: "return 493817;", update_interval: 1s}
  - {platform: template, name: Door PIN, lambda: "return 42;", update_interval: 1s}
  - {platform: template, name: Power, unit_of_measurement: W, lambda: "return 2300;", update_interval: 1s}
number:
  - {platform: template, name: Guest, optimistic: true, min_value: 0, max_value: 999999, step: 1, initial_value: 493817}
select:
  - {platform: template, name: Chosen, optimistic: true, options: ["493817"]}
