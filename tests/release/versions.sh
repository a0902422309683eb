#!/bin/bash
# versions.sh [PYTEST ARGS]: run the tests with every dependency at its lower bound, and then on the
# newest Python.
set -euo pipefail
cd "$(dirname "$(readlink -f "$0")")/../.."
chosen=("$@")
failed=0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
uv() { .venv/bin/python -m uv --quiet --system-certs "$@"; }
run_tests() { "$1/bin/pytest" -q --numprocesses 4 --dist worksteal "${chosen[@]}" || failed=1; }

echo "== Lower bounds"
uv pip compile --resolution lowest-direct --extra all pyproject.toml --no-annotate >"$work/resolved"
# Only the project's own dependencies are held down. The test tools choose the rest.
grep -oP '"\K[a-z][\w.-]*(?=(\[\w+\])?>=)' pyproject.toml | tr . - | sed 's/.*/^&==/' >"$work/names"
grep -f "$work/names" "$work/resolved" | tee "$work/lowest" | xargs
uv venv --seed --python .venv/bin/python "$work/old"
uv pip install --python "$work/old" --constraint "$work/lowest" --editable '.[dev]'
run_tests "$work/old"

micromamba create --quiet --yes --prefix "$work/python" --channel conda-forge "python=${NEWEST:-3.15}"
echo "== $("$work/python/bin/python" --version)"
uv venv --seed --python "$work/python/bin/python" "$work/new"
uv pip install --python "$work/new" --editable '.[dev]'
run_tests "$work/new"
exit $failed
