#!/bin/bash
# Install every peer of peers/ into $LAB_HOME, side by side. A second run does nothing.
# Needs root, micromamba and npm.
source "$(dirname "$(readlink -f "$0")")/common.sh"
debian iproute2
declare -A installing
for file in "$LAB"/peers/*.sh; do
  name=$(basename "$file" .sh)
  locked "$name" peer "$name" install_peer &
  installing[$name]=$!
done
status=0
for name in "${!installing[@]}"; do
  wait "${installing[$name]}" || { echo "Could not install $name." >&2; status=1; }
done
exit $status
