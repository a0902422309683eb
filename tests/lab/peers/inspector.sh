# The MCP Inspector's command line, as $LAB_HOME/inspector/run. It needs a newer Node than Debian's.
install_peer() {
  local node=$LAB_HOME/node24
  [ -x "$node/bin/node" ] || micromamba create -q -y -p "$node" -c conda-forge nodejs=24
  PATH=$node/bin:$PATH node_env inspector @modelcontextprotocol/inspector@2.12.0
  printf '#!/bin/sh\nPATH=%q:$PATH exec %q --cli "$@"\n' \
    "$node/bin" "$LAB_HOME/inspector/node_modules/.bin/mcp-inspector" >"$LAB_HOME/inspector/run"
  chmod +x "$LAB_HOME/inspector/run"
}
