#!/bin/sh
# prepare.sh HOST: make the passwords and cloud/cloud.toml for compose.yaml. Run it once, as root.
set -eu
cd "$(dirname "$0")"
host=${1:?Give the name by which gateways reach this machine.}
broker=$(openssl rand -hex 24)

# Mosquitto's container runs as user 1883, and Onceward's as 10001.
chown 1883 tls/key.pem
install -d -o 10001 -m 700 cloud
install -d -o 1883 -m 700 logins

docker compose build worker
docker run --rm -v "$PWD/cloud:/gateway" onceward cloud init . --listen 0.0.0.0:8480 \
  --public-url "https://$host" \
  --database "postgresql://cloud:$(openssl rand -hex 24)@postgresql/cloud" \
  --broker "mqtt://cloud:$broker@mosquitto" --dynamic-security
sed -i 's|^# trusted_proxies.*|trusted_proxies = ["172.29.84.0/24"]|' cloud/cloud.toml
echo "gateway_url = \"mqtts://$host:8883\"" >>cloud/cloud.toml
docker compose run --rm --user 1883 mosquitto \
  mosquitto_ctrl dynsec init /mosquitto/data/logins.json cloud "$broker"
