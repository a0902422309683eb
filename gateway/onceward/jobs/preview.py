"""Dry runs. One makes the same checks as a job, but records, spends and sends nothing."""

from msgspec.structs import replace

from onceward.clock import Clock
from onceward.errors import Refusal
from onceward.jobs.intake import digest_of
from onceward.jobs.obstacles import obstacles
from onceward.jobs.registry import Registry
from onceward.jobs.validation import Validation
from onceward.model.controls import HIDDEN
from onceward.model.job import Preview, Request
from onceward.store.database import Database


async def preview(
    registry: Registry, database: Database, clock: Clock, request: Request
) -> Preview:
    found = await _check(registry, database, clock, request)
    if found.failure_code == "INVALID_REQUEST":
        return found
    asked = request.caller, request.capability, request.target
    return replace(found, warnings=await obstacles(registry, *asked, probe=True))


async def _check(registry: Registry, database: Database, clock: Clock, request: Request) -> Preview:
    checks = Validation(registry, clock, database.keys, request)
    try:
        digest_of(database.keys, request)
        checks.lane()
        # Checks belong on the event loop. Work that changes nothing commits nothing.
        cleared = await database.write(checks.check)
    except Refusal as refusal:
        return Preview(allowed=False, failure_code=refusal.code, detail=refusal.detail)
    operation = cleared.plan.operation
    secret = registry.capabilities[request.capability].secret_fields
    return Preview(
        allowed=True,
        detail=cleared.plan.target.caution or "",
        grant=cleared.permit.set_id,
        operation=operation.name,
        data=dict.fromkeys(operation.data, HIDDEN) if secret else operation.data,
    )
