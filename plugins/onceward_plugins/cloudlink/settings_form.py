"""Joining a Cloud in the console. A link is replaced only when the owner says so."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from anyio.to_thread import run_sync

from onceward import Grant, Host, OncewardError, Refusal
from onceward_plugins.cloudlink import joining
from onceward_plugins.console import Setting, SettingsForm


class Joining(SettingsForm):
    title = "Cloud"
    summary = "Let a Cloud see this home's devices and, if you grant it, operate them."

    async def notes(self, host: Host, table: Mapping[str, Any]) -> Sequence[str]:
        notes = [f"The link is to {table['url']}."] if table else []
        grants = await host.ask("grants.standing", list[Grant], who_prefix="cloud:")
        if not grants:
            return [*notes, "No Cloud's caller has a grant. Its administrator is `cloud:admin`."]
        return [
            *notes,
            "The callers of whichever Cloud you join hold these grants, which already exist:",
            *(f"`{each.who}`: {each.capability} on {', '.join(each.targets)}" for each in grants),
        ]

    async def settings(self, host: Host, table: Mapping[str, Any]) -> Sequence[Setting]:
        note = "Paste it from the Cloud's operator." + " Or leave it empty." * bool(table)
        settings = [
            Setting(key="invitation", label="Invitation", note=note, kind="secret"),
            Setting(
                key="control",
                label="Let it operate devices",
                note="Each job still needs a grant.",
                kind="switch",
                value=table.get("control", False),
            ),
        ]
        if table:
            label = "Leave the present Cloud for this invitation"
            settings.append(Setting(key="replace", label=label, kind="switch"))
        return settings

    async def keys(
        self, host: Host, table: Mapping[str, Any], values: Mapping[str, Any]
    ) -> Mapping[str, Any]:
        if "invitation" not in values:
            if not table:
                raise Refusal("INVALID_SETTINGS", "Paste an invitation.")
            return {"control": values["control"]}
        enrol = partial(joining.enrol, host.config_path, values["invitation"], table)
        try:
            _, keys = await run_sync(
                partial(enrol, control=values["control"], replace=values.get("replace", False))
            )
        except OncewardError as error:
            detail = str(error).replace("add --replace", "tick the box that says so")
            raise Refusal("INVALID_SETTINGS", detail) from None
        return keys
