# Mosquitto on port 1883, open to anyone.
install_peer() { debian mosquitto; }

start_peer() {
  cat >"$RUN/mosquitto.conf" <<END
listener 1883 127.0.0.1
allow_anonymous true
set_tcp_nodelay true
max_inflight_messages 256
END
  spawn mosquitto mosquitto -c "$RUN/mosquitto.conf"
}
