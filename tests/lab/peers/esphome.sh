# ESPHome's toolchain, for firmware.sh.
install_peer() {
  debian g++
  python_env esphome 3.13 esphome==2026.10.0
}
