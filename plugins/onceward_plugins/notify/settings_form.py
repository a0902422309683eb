"""Setting notices up in the console. An address from there can name no file."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from onceward import Host, Refusal
from onceward_plugins.console import Setting, SettingsForm

# Others, such as `template` and `keyfile`, make Apprise read a file and may send it along.
_OPTIONS = (
    *("auth", "bcc", "cc", "channel", "format", "from", "mode", "name", "pass", "priority"),
    *("smtp", "sound", "tags", "thread", "to", "token", "topic", "user"),
)


class Notices(SettingsForm):
    title = "Notices"
    summary = "Be told on your phone or by e-mail when something needs you."
    extra = ("notify", "apprise")
    test_label = "Send a test"

    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        note = "Apprise URLs, one a line, like `ntfys://TOPIC`. They are never shown again."
        if "urls_file" in table:
            note += " Leave this empty to keep those that are saved."
        settings = [Setting(key="urls_file", label="Addresses", note=note, kind="secret")]
        if kinds := await _kinds(host):
            wanted = [name for name in kinds if name not in table.get("drop", ())]
            settings.append(
                Setting(key="kinds", label="Tell me", kind="choices", value=wanted, choices=kinds)
            )
        return settings

    async def keys(
        self, host: Host, table: Mapping[str, Any], values: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        keys = dict(values)
        if "urls_file" not in {*keys, *table}:
            raise Refusal("INVALID_SETTINGS", "Give at least one address.")
        for line in keys.get("urls_file", "").splitlines():
            options = filter(None, re.split(r"[?&;]", line.partition("?")[2]))
            if any(each.partition("=")[0].lower() not in _OPTIONS for each in options):
                raise Refusal(
                    "INVALID_SETTINGS",
                    f"After its ?, an address entered here may have only: {', '.join(_OPTIONS)}.",
                )
        if "kinds" in keys:
            dropped = {*table.get("drop", ()), *await _kinds(host)}.difference(keys.pop("kinds"))
            keys["drop"] = sorted(dropped) or None
        return keys

    async def test(self, host: Host) -> str:
        problems, _ = await host.ask("notify.test", tuple[dict[str, str | None], str])
        told = " ".join(
            f"Not sent to {label}. {problem}" if problem else f"Sent to {label}."
            for label, problem in problems.items()
        )
        if any(problems.values()):
            raise Refusal("INVALID_SETTINGS", told)
        return told


async def _kinds(host: Host) -> dict[str, str]:
    """Titles by name. They are known only while the plugin runs."""
    try:
        return await host.ask("notify.kinds", dict[str, str])
    except Refusal:
        return {}
