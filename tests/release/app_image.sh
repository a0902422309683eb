#!/bin/bash
# Build the Home Assistant app's image from its own folder, and run the app's suite against it.
source "$(dirname "$(readlink -f "$0")")/buildah.sh"
deploy/app/write.sh "$work/app"
APP_CONTAINER=$(container_of "$work/app/onceward" --add-host supervisor:172.30.32.2)
export APP_CONTAINER
tests/lab/run.sh app "$@"
