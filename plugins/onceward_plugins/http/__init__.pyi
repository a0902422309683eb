from .calls import Call, Page, Redirect, Reply
from .credentials import Credential, Role
from .errors import HttpError
from .mounts import Portal
from .service import Web
from .settings import is_loopback
from .typed_values import read_value

__all__ = [
    "Call",
    "Credential",
    "HttpError",
    "Page",
    "Portal",
    "Redirect",
    "Reply",
    "Role",
    "Web",
    "is_loopback",
    "read_value",
]
