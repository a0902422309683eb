"""Lists, reads, approves and revokes scripts, for the API, the console and the commands.

Whatever reads a script also pauses its approval if it has changed.
"""

import dataclasses
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from onceward import Host, Provider, Refusal
from onceward_plugins.scripts import allow_lists, reading, sources, views
from onceward_plugins.scripts.allow_lists import Lists
from onceward_plugins.scripts.approvals import RUN, Approval, Approvals, Terms
from onceward_plugins.scripts.reading import Reading
from onceward_plugins.scripts.settings import ScriptSettings
from onceward_plugins.scripts.snapshot import digest_of
from onceward_plugins.scripts.step_jobs import step_request
from onceward_plugins.scripts.steps import ScriptStep
from onceward_plugins.scripts.views import Script


class Library:
    """All the scripts that the gateway can see, each with its approval."""

    def __init__(
        self, host: Host, settings: ScriptSettings, set_targets: Callable[[set[str]], None]
    ) -> None:
        """`set_targets` is told every name that a run can be asked for."""
        self.settings = settings
        self.provider: Provider = host.providers[settings.adapter]
        self.approvals = Approvals(host, self.conceal)
        self.problems: dict[str, Refusal | None] = {}
        """Of each approved script, as it was last read."""
        self._host = host
        self._set_targets = set_targets

    def conceal(self, value: Any) -> str:
        """The keyed digest that stands in for a secret value."""
        return self._host.digest(value).hex()

    async def refresh(self) -> set[str]:
        """Offer every script as a target, and name them all."""
        files, _ = await sources.file_names(self.settings.folder)
        names = {*files, *sources.entity_names(self.provider), *self.approvals.current}
        self._set_targets(names)
        return names

    async def read(self, name: str) -> Reading:
        approval = self.approvals.current.get(name)
        try:
            document = await sources.load(name, self.settings.folder, self.provider)
        except Refusal as refusal:
            found = Reading(name, problem=refusal)
        else:
            capabilities = self._host.capabilities.values()
            found = reading.read(name, document, capabilities, self.provider, self.conceal)
        if approval and approval.paused_at_ms is None and found.departs_from(approval.snapshot):
            await self._host.write(lambda tx: self.approvals.pause(tx, approval))
        if approval:
            self.problems[name] = found.problem
        is_approved = approval and approval.paused_at_ms is None
        if found.doubt and not (found.problem or is_approved):
            return dataclasses.replace(found, problem=found.doubt)
        return found

    async def show(self, name: str, for_admin: bool = True) -> Script:
        (script,) = await self._views([name], for_admin)
        problem = script.problem
        if problem and problem.failure_code == "SCRIPT_NOT_FOUND" and not script.approval:
            raise Refusal(problem.failure_code, problem.detail)
        return script

    async def all(self, for_admin: bool = True) -> list[Script]:
        return await self._views(sorted(await self.refresh()), for_admin)

    async def approve(self, name: str, terms: Terms, by: str) -> Script:
        found = await self.read(name)
        if refusal := found.problem or found.doubt:
            raise refusal
        if terms.snapshot_digest != digest_of(found.snapshot):
            raise Refusal(
                "SNAPSHOT_CONFLICT",
                "The script is not the one that this digest was taken of. Read it again.",
            )
        lists = allow_lists.checked(found.steps, terms.allowed)
        for step, of_step in zip(found.steps, lists, strict=True):
            self._check_fit(step, of_step)
        await self._host.write(lambda tx: self.approvals.approve(tx, found, terms, lists, by))
        await self.refresh()
        script = await self.show(name)
        return replace(script, detail=script.detail + await self._refused_step(found, lists))

    async def revoke(self, name: str, by: str) -> None:
        # It must not wait on a provider, so only the topology is asked whether an entity is gone.
        files, _ = await sources.file_names(self.settings.folder)
        gone = name not in files and name not in self.provider.targets
        await self._host.write(lambda tx: self.approvals.revoke(tx, name, by, forget=gone))

    async def literals(self, step: ScriptStep, index: int, approval: Approval) -> dict[str, Any]:
        """A step's arguments, each template replaced by the listed value that it gives now."""
        values = dict(step.fixed)
        for name, source in step.templates.items():
            key = allow_lists.key_of(index, step, name)
            try:
                text = await self.provider.read("template", str, template=source)
            except Refusal as refusal:
                raise Refusal(refusal.code, f"The template {key}: {refusal.detail}") from None
            listed = allow_lists.chosen(text, approval.digests[key], self.conceal, key)
            values[name] = allow_lists.argument(step, name, listed)
        return values

    async def _views(self, names: list[str], for_admin: bool) -> list[Script]:
        readings = [await self.read(name) for name in names]
        approvals = [self.approvals.current.get(name) for name in names]
        sets, now_ms = await self.approvals.grant_sets(), self._host.clock.now_ms()
        scripts = []
        for found, approval in zip(readings, approvals, strict=True):
            grant_set = sets.get(approval.set_id) if approval else None
            script = views.view(
                found, approval, grant_set, self.provider, now_ms, sources=for_admin
            )
            scripts.append(await self._with_obstacles(script))
        return scripts

    async def _with_obstacles(self, script: Script) -> Script:
        """Warns of each caller whom the approval would not help, such as a misspelt one."""
        if not script.approval or script.state not in ("approved", "scheduled"):
            return script
        target = f"{self._host.name}/{script.name}"
        found: list[str] = []
        for who in script.approval.callers:
            found += await self._host.obstacles(who, RUN, target)
        detail = views.OBSTRUCTED if found and script.state == "approved" else script.detail
        return replace(script, detail=detail, warnings=[*dict.fromkeys(found), *script.warnings])

    def _check_fit(self, step: ScriptStep, lists: Lists) -> None:
        targets = reading.reached(self.provider, step)
        first = {name: values[0] for name, values in lists.items()}
        for name, values in lists.items():
            for value in values:
                reading.check_fit(step, targets, {**first, name: value})

    async def _refused_step(self, found: Reading, lists: list[Lists]) -> str:
        """What a policy or the adapter has against a step. They judge only what is granted."""
        for index, step in enumerate(found.steps):
            arguments = {**step.fixed, **{name: each[0] for name, each in lists[index].items()}}
            request = step_request(found.name, "trial", index, found.snapshot[index], arguments)
            preview = await self._host.dry_run(request)
            if not preview.allowed and preview.failure_code != "GRANT_NOT_STARTED":
                return f" But step {index} would be refused now: {preview.detail}"
        return ""
