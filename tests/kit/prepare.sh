# Build the gateway and the examples, and install the wheels together in a fresh environment.
export EXAMPLES=$PWD/.venv/examples
rm -rf "$EXAMPLES"
uv venv --python .venv/bin/python "$EXAMPLES/env"
for kind in capability adapter; do
  env --chdir "$EXAMPLES" "$PWD/.venv/bin/onceward" new-plugin "new-$kind" --kind $kind >/dev/null
done
for project in . examples/{cover,tilt,relay,zigbee-lock} "$EXAMPLES"/new-*; do
  uv build --wheel --python .venv/bin/python --out-dir "$EXAMPLES/wheels" "$project"
done
uv pip install --python "$EXAMPLES/env" "$EXAMPLES"/wheels/*.whl pytest amqtt
export PEERS="mosquitto ha"
