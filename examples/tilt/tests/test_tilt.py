import onceward_tilt

from onceward import Traits
from onceward_conformance import CapabilityKit

test_tilt = CapabilityKit(
    onceward_tilt,
    examples=[{"tilt": 0}, {"tilt": 50}],
    targets=[Traits(kind="cover", device_class="blind", features=128)],
    refused_targets=[Traits(kind="cover", device_class="window", features=128)],
)
