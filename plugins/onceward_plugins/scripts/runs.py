"""Runs an approved script, step by step.

A run is a job whose provider is the gateway itself, so it too happens at most once.

Every template is rendered and every step is checked before the first is sent. A run is
`edge-rejected` only if no step was sent, and `provider-rejected` only if none acted.
"""

from collections.abc import Awaitable, Callable
from typing import Annotated

import anyio
from msgspec import Meta
from msgspec.structs import asdict

from onceward import (
    Adapter,
    AdapterHost,
    Arguments,
    Binding,
    Capability,
    Host,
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
from onceward_plugins.scripts.approvals import RUN, Approval
from onceward_plugins.scripts.library import Library
from onceward_plugins.scripts.settings import ScriptSettings
from onceward_plugins.scripts.step_jobs import STEP_SOURCE, step_id, step_request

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

    def check(self, target: Target, operation: Operation) -> None:
        self._approval(target.name, operation)

    async def invoke(self, target: Target, operation: Operation) -> Outcome:
        try:
            with anyio.fail_after(PREPARE_S):
                requests = await self._prepare(target.name, operation)
        except Refusal as refusal:
            return Outcome.not_sent(refusal.detail, refusal.code)
        except TimeoutError:
            detail = f"The script and its templates were not read within {PREPARE_S} s."
            return Outcome.not_sent(detail, "PROVIDER_TIMEOUT")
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
        receipt = await submit(job_id=job_id, capability=RUN, target=f"{self.host.name}/{name}")
        steps: list[Receipt] = []
        history, ledger_id = self._service.history, f"{caller}/{job_id}"
        while step := await history.receipt(step_id(name, ledger_id, len(steps))):
            steps.append(step)
        return Run(**asdict(receipt), run_id=run_id, steps=steps)

    def _set_targets(self, names: set[str]) -> None:
        traits = Traits(kind=RUN_SCRIPT.kinds[0])
        self.host.set_topology(
            Target(id=name, name=name, title=name, traits=traits) for name in sorted(names)
        )
        self.host.set_status(True)

    def _approval(self, name: str, operation: Operation) -> Approval:
        approval = self.library.approvals.current.get(name)
        # Any other grant would get round the approval's callers and its count of uses.
        if approval is None or operation.grant != approval.set_id:
            raise Refusal(
                "CAPABILITY_DENIED",
                f"Only a script's current approval lets a caller run it, and {operation.grant} is "
                "not that. Remove that grant, and name the caller in the approval.",
            )
        approval.check_not_paused()
        return approval

    async def _prepare(self, name: str, operation: Operation) -> list[Request]:
        """Each step as a request of literals that would be allowed now."""
        reading = await self.library.read(name)
        approval = self._approval(name, operation)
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
        return requests


def _stopped(index: int, step: Outcome) -> Outcome:
    if index == 0:
        return Outcome(step.stage, step.failure_code, f"Step 0: {step.detail}")
    # Neither kind of rejection would be true of a run that has already acted.
    return Outcome.unknown(
        f"The run stopped at step {index}, which is {step.stage}. The steps before it were "
        f"accepted, and are not undone. {step.detail}",
        "SCRIPT_INCOMPLETE",
    )
