# Building images on a Debian machine with no container engine or image registry. Source it.
# The base image is made with debootstrap, and commands run in a chroot. Needs root.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.."
if ! command -v buildah >/dev/null || ! command -v debootstrap >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends buildah debootstrap
fi
store=${LAB_HOME:-$HOME/.cache/onceward-lab}/images
work=$(mktemp -d)
export BUILDAH="buildah --root $store --runroot $store.run --storage-driver vfs"
export BUILDAH_ISOLATION=chroot BUILDAH_FORMAT=docker
trap '$BUILDAH rm --all >/dev/null; $BUILDAH rmi onceward >/dev/null || true; rm -rf "$work"' EXIT

if ! $BUILDAH images --quiet base >/dev/null 2>&1; then
  debootstrap --variant=minbase --include=python3-venv,ca-certificates bookworm "$work/base" >/dev/null
  container=$($BUILDAH from scratch)
  $BUILDAH add --quiet "$container" "$work/base" /
  $BUILDAH commit --quiet --rm "$container" base
fi

# container_of FOLDER [FLAG...]: build the folder's Dockerfile, and name a new container of it.
container_of() {
  $BUILDAH build --pull=never --build-arg BASE=localhost/base --tag onceward \
    --volume /etc/ssl/certs:/etc/ssl/certs:ro --env PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
    "$1" >"$work/build.log" 2>&1 || { cat "$work/build.log" >&2; exit 1; }
  $BUILDAH from --pull=never "${@:2}" onceward
}
