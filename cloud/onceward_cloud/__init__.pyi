from .client import Client
from .cloud import Cloud, open_cloud
from .model import Entry, Gateway, Invited, Job, Operator, Target

__all__ = [
    "Client",
    "Cloud",
    "Entry",
    "Gateway",
    "Invited",
    "Job",
    "Operator",
    "Target",
    "open_cloud",
]
