FIRMWARE=$(tests/lab/firmware.sh)
SECOND_FIRMWARE=$(tests/lab/firmware.sh tests/adapters/garage.yaml)
export FIRMWARE SECOND_FIRMWARE
export PEERS="mosquitto ha"
