"""The example package for Zigbee2MQTT's locks, and the stand-in of its own tests."""

import sys
from importlib import import_module
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/zigbee-lock"
sys.path += [str(EXAMPLE), str(EXAMPLE / "tests")]

example = import_module("onceward_zigbee_lock")
stand_in = import_module("test_zigbee_lock")
