# A dimmer and a lock that count what reaches them.
counter:
  dimmed:
  unlocked:
input_number:
  level: {min: 0, max: 255}
template:
  - light:
      - name: dimmer
        unique_id: dimmer
        level: "{{ states('input_number.level') | int }}"
        turn_on: []
        turn_off: []
        set_level:
          - action: input_number.set_value
            target: {entity_id: input_number.level}
            data: {value: "{{ brightness }}"}
          - {action: counter.increment, target: {entity_id: counter.dimmed}}
    lock:
      - name: Front door
        unique_id: front_door
        state: "{{ true }}"
        lock: []
        unlock: {action: counter.increment, target: {entity_id: counter.unlocked}}
