#!/bin/bash
# Install the project as users do, each time in a fresh environment outside the checkout.
set -euo pipefail
root=$(dirname "$(readlink -f "$0")")/../..
root=$(readlink -f "$root")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$root/.venv/bin/python" -m build --outdir dist "$root" >build.log 2>&1 || { cat build.log; exit 1; }

fresh() {
  echo "== $1"
  rm -rf env
  python3 -m venv env
  env/bin/pip install --no-compile --quiet --quiet "$1"
}

for source in "$(echo dist/*.whl)[all]" "$(echo dist/*.tar.gz)[all]" "onceward[all] @ git+file://localhost$root"; do
  fresh "$source"
  env/bin/onceward demo --once
done

# The base install runs the main job's parts, and names the extra for any other.
fresh dist/*.whl
echo token | env/bin/onceward init --url http://127.0.0.1:9 --token-file - >/dev/null
env/bin/onceward check
printf '[adapters.porch]\ntype = "esphome"\nhost = "127.0.0.1"\nplaintext = true\n' >esphome.toml
for command in "demo --once" "events check esphome.toml" "check -c esphome.toml"; do
  if env/bin/onceward $command 2>said; then echo "$command ran without its extra"; exit 1; fi
  grep "pip install" said
done
