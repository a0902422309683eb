# Schemathesis and Chromium need only the private network.
export PEERS=
