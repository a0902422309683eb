"""How the Settings page offers the built-in plugins that need little more than turning on.

They are apart from their plugins, so that listing one loads nothing of it.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from onceward import Host
from onceward_plugins.console import Setting, SettingsForm


class Entry(SettingsForm):
    title = "Locks and doors"
    summary = "Lets you grant unlocking a lock, and opening a door, garage, gate or window."


class Assistants(SettingsForm):
    title = "Assistants"
    summary = "Lets an AI assistant operate what you grant it, over MCP."
    extra = ("mcp", "mcp")
    page = "/assistants"


class Bookings(SettingsForm):
    title = "Calendars"
    summary = "Makes a guest's pass for each booking in a calendar."
    extra = ("bookings", "recurring_ical_events")
    page = "/bookings"


class _OnHomeAssistant(SettingsForm):
    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        if "adapter" in table:
            return ()
        homes = {
            name: name for name, each in host.providers.items() if each.type == "homeassistant"
        }
        return [Setting(key="adapter", label="Home Assistant", kind="choice", choices=homes)]


class People(_OnHomeAssistant):
    title = "People"
    summary = "Knows who is at home, and what each person may do."
    page = "/identity/admin.html"


class Scripts(_OnHomeAssistant):
    title = "Scripts"
    summary = "Lets others run the Home Assistant scripts that you approve."
    page = "/scripts"
