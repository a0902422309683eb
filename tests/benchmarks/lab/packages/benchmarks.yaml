trimmed:
switchboard:
switch:
  - platform: switchboard
automation benchmarks:
  # At its fastest: it keeps no traces, and nothing is acknowledged between it and the broker.
  - alias: The same job with no gateway
    mode: parallel
    max: 100
    trace: {stored_traces: 0}
    triggers:
      - {trigger: mqtt, topic: bench/automation/job, qos: 0}
    actions:
      - action: "switch.{{ trigger.payload_json.action }}"
        target: {entity_id: "{{ trigger.payload_json.entity_id }}"}
      - action: mqtt.publish
        data: {topic: bench/automation/reply, payload: "{{ trigger.payload_json.job_id }}", qos: 0}
