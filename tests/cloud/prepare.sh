export PEERS="mosquitto postgresql ha"
