"""The `cloudlink` plugin's entry point."""

from onceward import hookimpl
from onceward_plugins.cloudlink.service import CloudLink

onceward_api = 1
onceward_policy = True


@hookimpl
def register_service() -> type[CloudLink]:
    return CloudLink
