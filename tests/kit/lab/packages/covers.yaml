input_number:
  blind: { min: 0, max: 100, initial: 0 }
  slats: { min: 0, max: 100, initial: 0 }
  garage: { min: 0, max: 100, initial: 0 }
template:
  - cover:
      - name: blind
        unique_id: blind
        device_class: blind
        position: "{{ states('input_number.blind') | int }}"
        set_cover_position:
          action: input_number.set_value
          target: { entity_id: input_number.blind }
          data: { value: "{{ position }}" }
        tilt: "{{ states('input_number.slats') | int }}"
        set_cover_tilt_position:
          action: input_number.set_value
          target: { entity_id: input_number.slats }
          data: { value: "{{ tilt }}" }
      - name: garage
        unique_id: garage
        device_class: garage
        position: "{{ states('input_number.garage') | int }}"
        set_cover_position:
          action: input_number.set_value
          target: { entity_id: input_number.garage }
          data: { value: "{{ position }}" }
