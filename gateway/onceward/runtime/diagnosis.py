"""The findings of `onceward doctor`. Each finding that is not fine says what to do."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import anyio
import anyio.to_thread

from onceward.callbacks import log_fault
from onceward.clock import IF_CLOCK_IS_RIGHT
from onceward.config.setup import Setup
from onceward.errors import OncewardError
from onceward.jobs.history import History
from onceward.model.health import Finding
from onceward.model.job import Stage
from onceward.runtime.gateway import Gateway
from onceward.runtime.grant_findings import dormant_findings, target_findings
from onceward.runtime.restores import suspension
from onceward.store import folder

_PROBE_S = 20
_DAY_MS = 86_400_000
_UNKNOWN_COUNTED = 100
_LOW_DISK_BYTES = 200 << 20
_FULL_DISK_BYTES = 16 << 20
# No clock that is right can be earlier than this release.
_RELEASED_AT_MS = 1_796_083_200_000


async def findings(gateway: Gateway, probe: bool) -> list[Finding]:
    found = [*_storage(gateway), _clock(gateway), *file_findings(gateway.setup)]
    if probe:
        found.append(await anyio.to_thread.run_sync(_database, gateway.setup.data_dir))
        if found[-1].level == "error":
            return found
    found += _no_adapter(gateway.setup)
    for part in gateway.health().parts:
        if part.ready:
            if part.role == "adapter":
                found.append(Finding("ok", part.name, part.detail or "Connected."))
        elif part in gateway.faults:
            advice = "Repair or disable the plugin, then restart."
            found.append(Finding("error", part.name, f"Not running: {part.detail}.", advice))
        elif part.role == "adapter":
            advice = f"Check the provider and [adapters.{part.name}]. The gateway keeps trying."
            found.append(Finding("error", part.name, part.detail, advice, "down"))
        elif gateway.serving:
            advice = f"Check [plugins.{part.name}]. Other sources are not affected."
            found.append(Finding("warning", part.name, part.detail, advice, "down"))
    if suspended := await gateway.database.read(suspension):
        found.append(suspended)
    found += await _unknown_outcomes(gateway)
    found += await target_findings(gateway)
    found += dormant_findings(gateway)
    for each, host in gateway.hosts.items():
        try:
            with anyio.fail_after(_PROBE_S):
                found += await each.findings(probe=probe)
        except Exception as error:
            log_fault(host.name, error)
            found.append(Finding("warning", host.name, "Its own checks failed.", "See the log."))
    return found


def file_findings(setup: Setup) -> Iterator[Finding]:
    loose = [
        path
        for path in (setup.data_dir, *sorted(setup.secret_files))
        if path.exists() and path.stat().st_mode & 0o077
    ]
    for path in loose:
        mode = "700" if path.is_dir() else "600"
        yield Finding(
            "warning", "files", f"Other users can read {path}.", f"Run: chmod {mode} {path}"
        )
    if not loose:
        yield Finding("ok", "files", "Only their owner can read the secrets and the data folder.")


def _no_adapter(setup: Setup) -> Iterator[Finding]:
    if not setup.adapters:
        detail = "No adapter is configured, so the gateway can reach no device."
        yield Finding("warning", "adapters", detail, "Add one under [adapters], then restart.")


async def _unknown_outcomes(gateway: Gateway) -> list[Finding]:
    jobs = await History(gateway.database).receipts(
        limit=_UNKNOWN_COUNTED, stage=Stage.UNKNOWN, since_ms=gateway.clock.now_ms() - _DAY_MS
    )
    if not jobs:
        return []
    count, latest = f"{len(jobs)}{' or more' * (len(jobs) == _UNKNOWN_COUNTED)}", jobs[0]
    detail = (
        f"The outcome of {count} job(s) in the last day is unknown. The latest is "
        f"{latest.capability} on {latest.target}, for {latest.caller}."
    )
    advice = "Check the devices: no such job is sent again. See the Jobs page, or `onceward jobs`."
    return [Finding("warning", "jobs", detail, advice, "unknown")]


def _storage(gateway: Gateway) -> Iterator[Finding]:
    advice = "Free some space, or lower the numbers under [retention]."
    if gateway.database.failure:
        yield Finding("error", "disk", gateway.database.failure.detail, advice)
    free = shutil.disk_usage(gateway.setup.data_dir).free
    detail = f"{free >> 20:,} MB are free."
    if free < _LOW_DISK_BYTES:
        yield Finding("error" if free < _FULL_DISK_BYTES else "warning", "disk", detail, advice)
    else:
        yield Finding("ok", "disk", detail)


def _database(data_dir: Path) -> Finding:
    try:
        with folder.reading(data_dir) as connection:
            folder.check_whole(connection)
    except OncewardError as error:
        return Finding("error", "database", str(error), "Stop the gateway, and check the disk.")
    return Finding("ok", "database", "Every page of it is sound.")


def _clock(gateway: Gateway) -> Finding:
    clock = gateway.clock
    if clock.in_doubt:
        behind_s = (clock.now_ms() - clock.wall_ms()) // 1000
        return Finding(
            "error",
            "clock",
            f"The clock is {behind_s:,} s behind a time already seen, so timed grants are refused.",
            f"Set the clock. {IF_CLOCK_IS_RIGHT}",
        )
    if clock.wall_ms() < _RELEASED_AT_MS:
        return Finding("error", "clock", "The clock has not been set.", "Turn on NTP.")
    return Finding("ok", "clock", "The clock is not behind any time seen before.")
