"""What a Cloud accepts from a gateway, with no I/O and none of the extra's libraries.

The real Cloud and the reference Cloud both decide by these rules.
"""

from onceward_cloud.rules.records import MANIFEST, Projection, Records
from onceward_cloud.rules.sessions import CREDENTIAL_ID, Sessions, Terms
from onceward_cloud.rules.streams import Epoch, carried_by, check_prefix

__all__ = [
    "CREDENTIAL_ID",
    "MANIFEST",
    "Epoch",
    "Projection",
    "Records",
    "Sessions",
    "Terms",
    "carried_by",
    "check_prefix",
]
