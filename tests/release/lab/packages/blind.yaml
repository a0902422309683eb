template:
  - cover:
      - name: blind
        unique_id: blind
        device_class: blind
        set_cover_position: [{delay: 0}]
