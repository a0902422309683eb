#!/bin/bash
# write.sh FOLDER: write a repository of Home Assistant apps, with Onceward in FOLDER/onceward.
# The template is not called config.yaml, or the Supervisor would take it for an app of its own.
set -euo pipefail
app=$(realpath -m "$1")/onceward
cd "$(dirname "$(readlink -f "$0")")/../.."
rm -rf "$app"
mkdir -p "$app/source"
cp -r deploy/app/repository.yaml deploy/app/onceward "$app/.."
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' pyproject.toml)
sed "s/@VERSION@/$version/" "$app/config.yaml.in" >"$app/config.yaml"
rm "$app/config.yaml.in"
# What goes into the plain image, so that no key or data folder in the checkout comes along.
{ sed -n 's/^!//p' .dockerignore; echo docs; } |
  tar --create --exclude __pycache__ --files-from - | tar --extract --directory "$app/source"
echo "Wrote $app. Copy that folder into Home Assistant's local apps."
