"""The MQTT broker of the demo and tests, which is the one that a trial Cloud runs."""

from onceward_cloud.embedded_broker import Broker

__all__ = ["Broker"]
