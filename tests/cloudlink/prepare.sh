export PEERS="mosquitto ha"
