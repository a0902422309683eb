#!/bin/bash
# run.sh SUITE [PYTEST ARGS]: run the interop tests of tests/SUITE against fresh real peers.
# tests/SUITE/lab/ is laid over Home Assistant's configuration. tests/SUITE/prepare.sh is sourced
# first, while there is still a network. It may export PEERS, and variables for the tests.
source "$(dirname "$(readlink -f "$0")")/common.sh"
cd "$LAB/../.."
suite=tests/$1
shift
if [ -f "$suite/prepare.sh" ]; then source "$suite/prepare.sh"; fi
OVERLAY=$suite/lab exec tests/lab/start.sh .venv/bin/pytest -q -m interop "$suite" "$@"
