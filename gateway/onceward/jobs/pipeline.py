"""The path of every job: validate, ledger, audit, invoke, receipt.

`_drive` is the only way to an adapter's `invoke`. It calls once, and only after the attempt is
durable. Nothing here, and nothing after a restart, ever calls again.
"""

import logging
import time
from asyncio import Event

import anyio
from anyio.abc import TaskGroup

from onceward.authority import consents, permit
from onceward.authority.consents import ConsentRequired
from onceward.callbacks import contained, log_fault, notify
from onceward.clock import Clock
from onceward.errors import Refusal, StorageError
from onceward.jobs import ledger
from onceward.jobs.intake import check_horizon, digest_of
from onceward.jobs.lanes import MAX_PER_TARGET, Lanes
from onceward.jobs.outcomes import finish
from onceward.jobs.registry import Registry
from onceward.jobs.validation import Cleared, Validation
from onceward.model.job import Outcome, Receipt, Request, Stage
from onceward.pending import Pending
from onceward.store.database import Database
from onceward.store.transaction import Transaction

MAX_IN_FLIGHT = 2048
_RECORD_AGAIN_S = 1.0

log = logging.getLogger("onceward")


class Job:
    """A request on its way."""

    def __init__(self, request: Request, digest: bytes, checks: Validation) -> None:
        self.request = request
        self.digest = digest
        self.checks = checks
        self.answer: Pending[Receipt] = Pending()
        self.awaited_turn: Event | None = None
        self.ended = Event()
        self.step_s: dict[str, float] = {}

    def claim(self, tx: Transaction, *, accepted: bool) -> None:
        target, arguments = self.checks.target_name, self.checks.masked_arguments
        ledger.claim(tx, self.request, self.digest, target, arguments, accepted=accepted)

    def answer_unknown(self, code: str, detail: str) -> None:
        """Answer, unless that is done, with no more than a restart would report."""
        job_id = self.request.job_id
        self.answer.resolve(
            Receipt(job_id=job_id, stage=Stage.UNKNOWN, failure_code=code, detail=detail)
        )


class Pipeline:
    """Takes requests from every source, and drives each to its receipt."""

    def __init__(
        self, registry: Registry, database: Database, clock: Clock, tasks: TaskGroup
    ) -> None:
        self._registry = registry
        self._database = database
        self._clock = clock
        self._tasks = tasks
        self._lanes = Lanes()
        self._flights: dict[str, Event] = {}
        self._under_way: set[Job] = set()
        self._stopping = False

    def submit(self, request: Request) -> Pending[Receipt]:
        """Start a job, and return its coming receipt."""
        keys = self._database.keys
        try:
            digest = digest_of(keys, request)
            self._check_running()
            self._check_source(request)
            if len(self._under_way) >= MAX_IN_FLIGHT:
                raise Refusal("QUEUE_FULL", f"{MAX_IN_FLIGHT} jobs are already under way.")
        except Refusal as refusal:
            self._registry.refused(refusal.code, caller=request.caller[:128])
            return Pending.failed(refusal)
        job = Job(request, digest, Validation(self._registry, self._clock, keys, request))
        # The job gets a task of its own, so that a caller who leaves cannot cut it short.
        self._under_way.add(job)
        self._tasks.start_soon(self._run, job)
        return job.answer

    async def drain(self) -> None:
        """Take no more jobs, refuse those that wait for their turn, and wait for the rest."""
        self._stopping = True
        for job in self._under_way:
            if job.awaited_turn:
                job.awaited_turn.set()
        for job in list(self._under_way):
            await job.ended.wait()

    async def _run(self, job: Job) -> None:
        job_id = job.request.job_id
        try:
            # A repeat waits for the first to end, and then finds it in the ledger.
            while earlier := self._flights.get(job_id):
                await earlier.wait()
            self._flights[job_id] = job.ended
            try:
                with self._lanes.join(job.checks.lane()) as turn:
                    job.answer.resolve(await self._drive(job, turn))
            finally:
                del self._flights[job_id]
        except Refusal as refusal:
            self._registry.refused(refusal.code, job=job_id, caller=job.request.caller)
            job.answer.fail(refusal)
        except Exception as error:
            log_fault("The pipeline", error)
        finally:
            self._under_way.remove(job)
            job.ended.set()
            job.answer_unknown("INTERRUPTED", "The job was cut short.")

    async def _drive(self, job: Job, turn: Event | None) -> Receipt:
        write = self._database.write
        started = time.perf_counter()

        # Validate and claim the id. If the target is free, the attempt shares this commit.
        step = await write(lambda tx: self._accept(tx, job, turn))
        if isinstance(step, Event):
            job.awaited_turn = step
            if not self._stopping:
                await step.wait()
            try:
                step = await write(lambda tx: self._attempt_on_turn(tx, job))
            except StorageError as error:
                return await self._record(job, Outcome.not_sent(error.detail, error.code), None)
        if isinstance(step, Receipt):
            return step
        committed = time.perf_counter()

        # The attempt is durable: after a crash, that row is all that stops a second send.
        outcome = await self._invoke(job, step)
        job.step_s.update(record=committed - started, invoke=time.perf_counter() - committed)
        return await self._record(job, outcome, step)

    def _accept(self, tx: Transaction, job: Job, turn: Event | None) -> Receipt | Cleared | Event:
        """A final receipt, an attempt, or the turn that the job must wait for."""
        request = job.request
        if stored := ledger.known(tx, request.job_id, job.digest):
            return stored
        check_horizon(tx, request)
        try:
            cleared = job.checks.check(tx)
            if turn is None:
                raise Refusal("QUEUE_FULL", f"{MAX_PER_TARGET} jobs already wait for this target.")
        except Refusal as refusal:
            job.claim(tx, accepted=False)
            return self._refuse(tx, job, refusal)
        job.claim(tx, accepted=True)
        return self._attempt(tx, job, cleared) if turn.is_set() else turn

    def _attempt_on_turn(self, tx: Transaction, job: Job) -> Receipt | Cleared:
        try:
            self._check_running()
            cleared = job.checks.check(tx)
        except Refusal as refusal:
            return self._refuse(tx, job, refusal)
        return self._attempt(tx, job, cleared)

    def _attempt(self, tx: Transaction, job: Job, cleared: Cleared) -> Cleared:
        permit.spend(tx, self._clock, cleared.permit)
        if cleared.yes:
            consents.use(tx, cleared.yes, job.request.job_id)
            ledger.record_consent(tx, job.request.job_id, cleared.yes.id)
        ledger.record_attempt(
            tx, job.request.job_id, cleared.permit.set_id, cleared.resolved.identity
        )
        return cleared

    def _refuse(self, tx: Transaction, job: Job, refusal: Refusal) -> Receipt:
        """End a job unsent. If all that it lacks is consent, the same commit asks for that."""
        if isinstance(refusal, ConsentRequired) and refusal.question:
            try:
                consent_id = consents.ask(tx, refusal.set_id, refusal.question)
            except Refusal as too_many:
                refusal = too_many
            else:
                ledger.record_consent(tx, job.request.job_id, consent_id)
                refusal = consents.how_to_wait(consent_id)
        return self._finish(tx, job, Outcome.not_sent(refusal.detail, refusal.code))

    async def _invoke(self, job: Job, cleared: Cleared) -> Outcome:
        try:
            self._check_source(job.request)
            job.checks.check_before_sending(cleared)
        except Refusal as refusal:
            return Outcome.not_sent(refusal.detail, refusal.code)
        plan = cleared.plan
        adapter = self._registry.adapters[plan.adapter]
        try:
            with anyio.move_on_after(adapter.timeout_s), contained():
                outcome = await adapter.invoke(plan.target, plan.operation)
                if (stage := Stage(outcome.stage)) is Stage.EDGE_ACCEPTED:
                    raise ValueError("an outcome is final")
                return Outcome(stage, outcome.failure_code, job.checks.safe(outcome.detail))
        except Exception as error:
            log_fault(f"The adapter {plan.adapter}", error)
            return Outcome.unknown("The adapter failed during the call, which may have left.")
        return Outcome.unknown(
            f"No answer within {adapter.timeout_s:g} s. The provider may still act.",
            "PROVIDER_TIMEOUT",
        )

    async def _record(self, job: Job, outcome: Outcome, cleared: Cleared | None) -> Receipt:
        def work(tx: Transaction) -> Receipt:
            if cleared and outcome.stage is Stage.EDGE_REJECTED:
                permit.refund(tx, cleared.permit)
            return self._finish(tx, job, outcome)

        while True:
            try:
                return await self._database.write(work)
            except StorageError as error:
                # Only the record is tried again, never the effect.
                job.answer_unknown("AUDIT_INCOMPLETE", error.detail)
                await anyio.sleep(_RECORD_AGAIN_S)

    def _finish(self, tx: Transaction, job: Job, outcome: Outcome) -> Receipt:
        receipt = finish(tx, self._registry, job.request.job_id, outcome, job.request.context)
        started = time.perf_counter()

        def announce() -> None:
            job.step_s["receipt"] = time.perf_counter() - started
            log.debug("Job %s: %s %s", receipt.job_id, receipt.stage, receipt.failure_code or "")
            notify(self._registry.receipt_listeners, receipt, job.step_s)

        tx.after_commit(announce)
        return receipt

    def _check_source(self, request: Request) -> None:
        if request.caller.partition(":")[0] not in self._registry.sources:
            raise Refusal("PLUGIN_FAILED", "The plugin that sent this job failed to start.")

    def _check_running(self) -> None:
        if self._stopping:
            raise Refusal("SHUTTING_DOWN", "The gateway is stopping.")
