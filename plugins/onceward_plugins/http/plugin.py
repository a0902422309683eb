"""The entry point `http`."""

from onceward import hookimpl
from onceward_plugins.http.service import Web

onceward_api = 1


@hookimpl
def register_service() -> type[Web]:
    """Offer the HTTP service."""
    return Web
