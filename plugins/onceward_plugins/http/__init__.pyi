from .calls import Call, Page, Redirect, Reply
from .credentials import Credential, Role
from .errors import HttpError
from .service import Web

__all__ = ["Call", "Credential", "HttpError", "Page", "Redirect", "Reply", "Role", "Web"]
