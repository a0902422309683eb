# Schemathesis needs only the private network.
export PEERS=
