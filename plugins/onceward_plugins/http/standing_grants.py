"""What a caller's grants allow, in sentences, for whoever has just made it a credential.

Grants belong to a caller's name and outlive its tokens. So nothing is left out that works now, or
that could start to work without a new grant being made.
"""

from collections.abc import Iterator

from onceward import Grant, Host, StoredGrantSet, Transaction
from onceward_plugins.http.local_time import local_time


def describe_grants(host: Host, tx: Transaction, caller: str) -> list[str]:
    """A line for each of the caller's grants that is not revoked, ended or used up."""
    return [
        f"{_action(host, stored, grant)} ({'; '.join(_terms(host, stored, grant, tx.now_ms))})"
        for stored in host.grants.all(tx)
        for grant in stored.grants
        if grant.who == caller and not _is_over(stored, grant, tx.now_ms)
    ]


def _is_over(stored: StoredGrantSet, grant: Grant, now_ms: int) -> bool:
    has_ended = stored.ends_at_ms is not None and now_ms >= stored.ends_at_ms
    is_used_up = grant.spends and stored.max_uses is not None and stored.used >= stored.max_uses
    return stored.revoked_at_ms is not None or has_ended or is_used_up


def _action(host: Host, stored: StoredGrantSet, grant: Grant) -> str:
    def name_now(written: str) -> str:
        # A grant keeps its device through a rename, and the old name may mean another by now.
        found = host.find_target(stored.devices.get(written, written))
        return found.name if found else written

    targets = ", ".join(map(name_now, grant.targets))
    if capability := host.capabilities.get(grant.capability):
        return capability.describe_limits(targets, grant.limits)
    return f"use {grant.capability} on {targets}"


def _terms(host: Host, stored: StoredGrantSet, grant: Grant, now_ms: int) -> Iterator[str]:
    def when(at_ms: int) -> str:
        return f"{local_time(at_ms, host.time_zone):%Y-%m-%d %H:%M}"

    if grant.ask:
        yield "with a person's consent each time"
    if stored.hours:
        yield f"only {', '.join(stored.hours)}"
    if stored.dormant:
        yield "once its plugin loads again"
    if stored.suspended:
        yield "once the restore is confirmed"
    if stored.starts_at_ms is not None and now_ms < stored.starts_at_ms:
        yield f"from {when(stored.starts_at_ms)}"
    yield "with no end" if stored.ends_at_ms is None else f"until {when(stored.ends_at_ms)}"
    if grant.spends and stored.max_uses is not None:
        yield f"{stored.max_uses - stored.used} of {stored.max_uses} uses left"
    if stored.declared:
        yield "in the configuration file"
    if stored.note:
        yield f"“{' '.join(stored.note.split())}”"
