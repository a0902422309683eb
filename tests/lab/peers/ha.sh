# Home Assistant Core on port 8123, joined to Mosquitto, and to Z-Wave JS and Matter if they run.
# Its tokens are in $RUN/tokens.json (keys: owner, plain). A folder named by $OVERLAY is copied over
# its configuration: packages/, custom_components/.
install_peer() {
  python_env ha 3.14 homeassistant==2026.12.2 paho-mqtt==2.1.0 zwave-js-server-python==0.75.0 \
    aiousbwatcher==1.1.2 serialx==1.15.1 aiohasupervisor==0.11.0 wakeonlan==3.3.0 \
    matter-python-client==1.6.1 dacite==1.9.2 av==19.0.2 numpy==2.3.2 PyTurboJPEG==1.8.3 ical==14.3.1
}

PYTHON=$LAB_HOME/ha/bin/python

start_peer() {
  mkdir -p "$RUN/config/.storage" "$RUN/config/packages"
  cp "$LAB/configuration.yaml" "$RUN/config/"
  if [ -d "${OVERLAY:-}" ]; then cp -rL "$OVERLAY/." "$RUN/config/"; fi
  # An http: block in YAML is only a five-minute trial, so the bind address goes in storage.
  cat >"$RUN/config/.storage/http" <<J
{"version": 3, "minor_version": 2, "key": "http", "data": {"pending": null, "yaml_migration_done": true,
 "stable": {"server_host": ["${HA_HOST:-127.0.0.1}"], "server_port": 8123, "cors_allowed_origins": [],
  "ip_ban_enabled": true, "login_attempts_threshold": ${BAN_AFTER:--1}, "ssl_profile": "intermediate_v6",
  "ssl_peer_certificate_remote": false, "use_x_frame_options": true,
  "created_at": "2026-01-01T00:00:00+00:00", "error": null, "error_message": null}}}
J
  "$PYTHON" "$LAB/make_owner.py" "$RUN/config" >"$RUN/auth.log" 2>&1
  spawn ha "$PYTHON" "$LAB/launch_ha.py" -c "$RUN/config" --skip-pip
}

await_peer() { "$PYTHON" "$LAB/provision.py" "$RUN/tokens.json"; }
