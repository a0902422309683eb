FIRMWARE=$(tests/lab/firmware.sh)
TABLET=$(tests/lab/firmware.sh tests/events/firmware/tablet.yaml)
IMPOSTOR=$(tests/lab/firmware.sh tests/events/firmware/impostor.yaml)
export FIRMWARE TABLET IMPOSTOR
export PEERS="mosquitto ha"
