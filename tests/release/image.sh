#!/bin/bash
# Build the image and use it.
source "$(dirname "$(readlink -f "$0")")/buildah.sh"
container=$(container_of .)
install -d -o 10001 -m 700 "$work/gateway"
install -d -m 1777 "$work/tmp"
unshare -n bash -euo pipefail -c "ip link set lo up
  $BUILDAH run --volume $work/gateway:/gateway --volume $work/tmp:/tmp $container bash -s" <<'SCRIPT'
set -euxo pipefail
test "$(id -u)" = 10001
onceward demo --once
onceward init </dev/null
onceward run & gateway=$!
for _ in $(seq 100); do test -S data/control.sock && break; sleep 0.2; done
onceward doctor
onceward backup backup.zip
if onceward status; then echo "healthy with no adapter"; exit 1; fi
kill -TERM $gateway
wait $gateway
# The root can be read-only, since this user owns nothing there and so can have written nothing.
test -z "$(find / -xdev \( -path /gateway -o -path /tmp -o -path /proc -o -path /dev \) -prune -o -user 10001 -print 2>/dev/null)"
SCRIPT
