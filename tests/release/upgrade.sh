#!/bin/bash
# upgrade.sh [PYTEST ARGS]: install 0.1 and its example plugins from git's history, upgrade a second
# such install in place, and take a household from the one to the other on real peers.
source "$(dirname "$(readlink -f "$0")")/../lab/common.sh"
cd "$LAB/../.."
RELEASED=f1dd951
INSTALLS=$(mktemp -d)
export INSTALLS
trap 'rm -rf "$INSTALLS"' EXIT
source=$INSTALLS/source
mkdir "$source"
git archive $RELEASED | tar --extract --directory "$source"

for name in old new; do
  uv venv --python .venv/bin/python "$INSTALLS/$name"
  uv pip install --python "$INSTALLS/$name" "$source[all]" "$source"/examples/{cover,relay}
done
uv pip install --python "$INSTALLS/new" --reinstall-package onceward '.[all]'

for kind in capability adapter; do
  (cd "$source/examples" && "$INSTALLS/old/bin/onceward" new-plugin "my-$kind" --kind $kind >/dev/null)
done
for plugin in "$source"/examples/*/pyproject.toml; do
  cd "$(dirname "$plugin")"
  echo "== The plugin ${PWD##*/} of $RELEASED, on $("$INSTALLS/new/bin/onceward" --version)"
  "$INSTALLS/new/bin/pytest" -q
done
cd "$LAB/../.."

echo "== A household of $RELEASED"
OVERLAY=tests/release/lab tests/lab/start.sh .venv/bin/pytest -q tests/release/upgrade.py "$@"
