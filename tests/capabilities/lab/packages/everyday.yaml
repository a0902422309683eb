everyday:
cover:
  - {platform: group, name: Both, unique_id: both, device_class: blind, entities: [cover.blind, cover.garage]}
  - {platform: group, name: Doors, unique_id: doors, entities: [cover.garage]}
lock:
  - {platform: group, name: All, unique_id: all, entities: [lock.front]}
