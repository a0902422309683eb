# A stand-in for the Supervisor, at its usual address. Name it before ha, which reads the addresses
# once: 192.0.2.10 is its machine on the home network, and 172.30.33.1 is the app's container.
start_peer() {
  for address in 192.0.2.10 172.30.32.2 172.30.33.1; do ip address add "$address/32" dev lo; done
  spawn supervisor "$LAB_HOME/ha/bin/python" "$LAB/supervisor.py" "$RUN"
}
