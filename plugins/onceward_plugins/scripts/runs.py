"""Runs an approved script, step by step.

A run is a job whose provider is the gateway itself, so it too happens at most once.

Every template is rendered and every step is checked before the first is sent. A run is
`edge-rejected` only if no step was sent, and `provider-rejected` only if none acted.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated

import anyio
from msgspec import Meta
from msgspec.structs import asdict, replace

from onceward import (
    Adapter,
    AdapterHost,
    Arguments,
    Binding,
    Capability,
    Host,
    Located,
    Operation,
    Outcome,
    Receipt,
    Refusal,
    Request,
    Settings,
    Stage,
    Target,
    Traits,
)
from onceward_plugins.passes import is_pass
from onceward_plugins.scripts import run_records
from onceward_plugins.scripts.approvals import RUN, Approval
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.reading import is_gone
from onceward_plugins.scripts.run_records import ListRecord
from onceward_plugins.scripts.settings import ScriptSettings
from onceward_plugins.scripts.step_jobs import STEP_SOURCE, step_id, step_request
from onceward_plugins.wording import Words

PREPARE_S = 30

Name = Annotated[str, Meta(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$(?!\n)", max_length=103)]
RunId = Annotated[str, Meta(pattern=r"^[!-~]+$(?!\n)", min_length=1, max_length=128)]
Submit = Callable[..., Awaitable[Receipt]]

RUN_SCRIPT = Capability(
    id=RUN,
    summary="Run an approved script, exactly as approved.",
    sentence="run {target}",
    arguments=Arguments,
    kinds=("approved_script",),
    threats=(
        "The holder chooses when the approved steps happen, and nothing else. Whoever can change "
        "what a template reads chooses among its listed values."
    ),
)
RUN_BINDING: Binding[Arguments] = Binding(
    capability=RUN,
    adapter="scripts",
    operations=("run",),
    translate=lambda *_: Operation("run"),
)


class Run(Receipt, frozen=True, kw_only=True):
    """The receipt of a run, with those of the steps that it reached."""

    run_id: str
    steps: list[Receipt]
    caller_name: str
    """Looked up for this answer, since the record holds no names."""
    snapshot_digest: str | None
    """Of the snapshot that ran. None if the run was refused before its first step."""
    allow_lists: dict[str, ListRecord]
    """By `STEP.FIELD`, for each field that was a template."""


class Runner(Adapter[Settings]):
    """An adapter whose targets are the scripts. Invoking one submits each step as a job."""

    timeout_s = 120.0

    def __init__(self, host: AdapterHost, service: Host, settings: ScriptSettings) -> None:
        super().__init__(host, Settings())
        self.library = Library(service, settings, self._set_targets)
        self._service = service
        self._source = service.add_source(STEP_SOURCE)
        service.add_grant_check(
            STEP_SOURCE, lambda _: "A script may do only what its approval says."
        )
        service.add_obstacle_check(self._obstacles)

    def check(self, target: Target, operation: Operation) -> None:
        self._approval(target.name, operation)

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        try:
            approval, requests = await self._prepare(target.name, operation)
            await run_records.keep(self._service, approval, operation.job_id, operation.caller)
        except Refusal as refusal:
            return Outcome.not_sent(refusal.detail, refusal.code)
        for index, request in enumerate(requests):
            try:
                receipt = await self._source.submit(request)
            except Refusal as refusal:
                return _stopped(index, Outcome.not_sent(refusal.detail, refusal.code))
            if receipt.stage is not Stage.PROVIDER_ACCEPTED:
                return _stopped(index, Outcome(receipt.stage, receipt.failure_code, receipt.detail))
        return Outcome.accepted("Every step was accepted.")

    async def run_as(self, caller: str, name: str, run_id: str, submit: Submit) -> Run:
        """Run through the HTTP source, whose ledger ids are the caller, a slash and the job id."""
        job_id = f"run/{name}/{run_id}"
        if self.host.provider.find(name) is None:
            await self.library.refresh()  # It may have been saved a moment ago.
        receipt = await submit(job_id=job_id, capability=RUN, target=f"{self.host.name}/{name}")
        steps: list[Receipt] = []
        history, ledger_id = self._service.history, f"{caller}/{job_id}"
        while step := await history.receipt(step_id(name, ledger_id, len(steps))):
            steps.append(step)
        if receipt.failure_code == "CAPABILITY_DENIED" and receipt.attempted_at_ms is None:
            receipt = replace(receipt, detail=f"It is not approved for {caller}. {receipt.detail}")
        return Run(
            **asdict(receipt),
            **asdict(await run_records.find(self._service, ledger_id, receipt)),
            run_id=run_id,
            steps=steps,
            caller_name=(await Words.now(self._service)).name(caller),
        )

    async def _obstacles(self, who: str, capability: str, target: str, probe: bool) -> list[str]:
        """What would stop a run that its approval allows. With `probe`, templates are rendered."""
        found = self._service.find_target(target) if capability == RUN else None
        approval = found and self.library.approvals.current.get(found.target.name)
        if not approval or not (who in approval.callers or is_pass(who)):
            return []
        try:
            if probe and approval in await self.library.approvals.standing():
                trial = Operation("run", job_id="trial", caller=who, grant=approval.set_id)
                await self._prepare(approval.name, trial)
            approval.check_not_paused()
        except Refusal as refusal:
            problem: Refusal | None = refusal
        else:
            problem = self.library.problems.get(approval.name)
        if is_gone(self.library.problems.get(approval.name)):
            return ["The script has been deleted or renamed."]
        # The dry run itself tells of the approval's own times and count.
        return [problem.detail] if problem and not problem.code.startswith("GRANT_") else []

    async def why_not_in_pass(self, script: Located) -> str | None:
        """A pass's runs are under the pass's own grant, which neither counts nor asks for this."""
        return await self._why_not_shared(script.target.name)

    async def _why_not_shared(self, name: str) -> str | None:
        approval = self.library.approvals.current.get(name)
        held = (await self.library.approvals.grant_sets()).get(approval.set_id if approval else "")
        if approval is None or held is None:
            return "The script is not approved."
        if approval.ask or held.max_uses is not None:
            return "Its approval counts its runs or asks each time, which a pass would get round."
        return None

    def _set_targets(self, names: set[str]) -> None:
        traits = Traits(kind=RUN_SCRIPT.kinds[0])
        self.host.set_topology(
            Target(id=name, name=name, title=name, traits=traits) for name in sorted(names)
        )
        self.host.set_status(True)

    def _approval(self, name: str, operation: Operation) -> Approval:
        approval = self.library.approvals.current.get(name)
        # Any other grant would get round the approval's callers and its count of uses.
        if approval is None or not (operation.grant == approval.set_id or is_pass(operation.grant)):
            raise Refusal(
                "CAPABILITY_DENIED",
                f"Only a script's current approval lets a caller run it, and {operation.grant} is "
                "not that. Remove that grant, and name the caller in the approval.",
            )
        approval.check_not_paused()
        return approval

    async def _prepare(self, name: str, operation: Operation) -> tuple[Approval, list[Request]]:
        """The approval, and each step as a request of literals that would be allowed now."""
        with anyio.move_on_after(PREPARE_S):
            return await self._checked_steps(name, operation)
        detail = f"The script and its templates were not read within {PREPARE_S} s."
        raise Refusal("PROVIDER_TIMEOUT", detail)

    async def _checked_steps(
        self, name: str, operation: Operation
    ) -> tuple[Approval, list[Request]]:
        reading = await self.library.read(name)
        approval = self._approval(name, operation)
        if is_pass(operation.grant) and (reason := await self._why_not_shared(name)):
            raise Refusal("CAPABILITY_DENIED", reason)
        if reading.problem:
            raise reading.problem
        requests = []
        for index, (step, taken) in enumerate(zip(reading.steps, approval.snapshot, strict=True)):
            arguments = await self.library.literals(step, index, approval)
            requests.append(
                step_request(name, operation.job_id, index, taken, arguments, operation.caller)
            )
        for index, request in enumerate(requests):
            preview = await self._service.dry_run(request)
            # An earlier step may be what powers this one's target.
            if preview.failure_code and (
                index == 0 or preview.failure_code != "TARGET_UNAVAILABLE"
            ):
                raise Refusal(preview.failure_code, f"Step {index}: {preview.detail}")
        return approval, requests


def _stopped(index: int, step: Outcome) -> Outcome:
    if index == 0:
        return Outcome(step.stage, step.failure_code, f"Step 0: {step.detail}")
    # Neither kind of rejection would be true of a run that has already acted.
    return Outcome.unknown(
        f"The run stopped at step {index}, which is {step.stage}. The steps before it were "
        f"accepted, and are not undone. {step.detail}",
        "SCRIPT_INCOMPLETE",
    )
