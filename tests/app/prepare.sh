# Browsers come by the home network's address, which unlike loopback is no secure context.
export PEERS="supervisor mosquitto zwave ha" HA_HOST=0.0.0.0
