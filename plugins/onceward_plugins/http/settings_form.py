"""What the console may set of `[plugins.http]`: the address in links, to which nothing is sent."""

from collections.abc import Mapping, Sequence
from typing import Any

from onceward import Host
from onceward_plugins.console import Setting, SettingsForm


class PublicAddress(SettingsForm):
    title = "Public address"
    summary = "The address in guests' links, if you have made the gateway reachable from outside."
    is_optional = False

    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        note = (
            "Like https://guests.example.org. Use only an address of your own, since whoever runs "
            "it can read the links that are opened there. This opens no port."
        )
        return [
            Setting(key="public_url", label="Address", note=note, value=table.get("public_url"))
        ]
