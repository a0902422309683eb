input_number:
  level: {min: 0, max: 255}
template:
  - light:
      - name: dimmer
        unique_id: dimmer
        turn_on: []
        turn_off: []
        set_level:
          action: input_number.set_value
          data: {entity_id: input_number.level, value: "{{ brightness }}"}
