#!/bin/bash
# start.sh CMD...: run CMD beside fresh peers, in a network namespace that has only loopback.
# $PEERS names them, from peers/. CMD finds their logs and pid files in $RUN. Needs root.
if [ "${1:-}" != --inside ]; then exec unshare -n "$0" --inside "$@"; fi
shift
source "$(dirname "$(readlink -f "$0")")/common.sh"
ip link set lo up
unset http_proxy https_proxy HTTP_PROXY HTTPS_PROXY
RUN=$(mktemp -d)
export RUN

stop() {
  # A test that restarts a peer rewrites its pid file. awk keeps the ids apart, newline or not.
  awk 1 "$RUN"/*.pid 2>/dev/null | xargs -r kill -KILL 2>/dev/null || true
  rm -rf "$RUN"
}
trap 'echo "The lab did not start." >&2; tail -v -n 20 "$RUN"/*.log >&2 || true; stop' EXIT
trap 'exit 143' INT TERM
for step in start_peer await_peer; do
  for name in ${PEERS-mosquitto zwave ha}; do peer "$name" $step; done
done
trap stop EXIT
"$@"
