FIRMWARE=$(tests/lab/firmware.sh)
SECOND_FIRMWARE=$(tests/lab/firmware.sh tests/adapters/garage.yaml)
THIRD_FIRMWARE=$(tests/lab/firmware.sh tests/adapters/lounge.yaml tests/adapters/components)
export FIRMWARE SECOND_FIRMWARE THIRD_FIRMWARE
export PEERS="mosquitto ha"
