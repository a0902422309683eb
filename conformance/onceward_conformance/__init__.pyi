from .broker import Broker
from .cloud.reference import ReferenceCloud
from .home.virtual_home import VirtualHome
from .kit.adapters import AdapterKit
from .kit.capabilities import CapabilityKit
from .kit.locks import LockKit

__all__ = [
    "AdapterKit",
    "Broker",
    "CapabilityKit",
    "LockKit",
    "ReferenceCloud",
    "VirtualHome",
]
