# The campaigns start their own brokers and homes.
export PEERS=
