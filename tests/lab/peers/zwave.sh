# The Z-Wave JS driver and server on port 3000, with mock locks.
install_peer() { node_env zwave zwave-js@15.34.1 @zwave-js/server@3.12.0; }

start_peer() {
  # Node resolves imports from the script's own folder.
  ln -s "$LAB_HOME/zwave/node_modules" "$RUN/"
  cp "$LAB/zwave-stack.mjs" "$RUN/"
  spawn zwave env ZWAVEJS_FW_SERVICE_URL=http://127.0.0.1:9 \
    node "$RUN/zwave-stack.mjs" "$RUN/zwave-cache"
}
