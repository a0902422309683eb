"""The warnings about the link and its keys, for the overview and `onceward doctor`.

Each says what to do about it.
"""

from collections.abc import Iterator

from onceward import Finding
from onceward_plugins.cloudlink.outbox import MAX_RECEIPTS
from onceward_plugins.cloudlink.settings import CloudSettings, Keyring
from onceward_plugins.cloudlink.status import LinkStatus

SUBJECT = "cloudlink"

_KEY_NOTICE_DAYS = 30
_LATE_RECEIPT_S = 300
_SKEW_S = 30


def of_link(status: LinkStatus) -> Iterator[Finding]:
    """Report the session, a pause, receipts that are stuck, clock skew and oversized topologies."""
    if status.state == "connected":
        yield Finding("ok", SUBJECT, "The Cloud has accepted a session.")
    if status.paused:
        advice = "To end that, use its switch on the overview, or `onceward cloudlink resume`."
        yield Finding("warning", SUBJECT, "Cloud control is paused.", advice)
    if status.pending_receipts + status.set_aside_receipts >= MAX_RECEIPTS:
        detail = f"{MAX_RECEIPTS:,} receipts await the Cloud, so offers are turned away."
        advice = "Check the broker and the Cloud, and dismiss any receipts that are set aside."
        yield Finding("error", SUBJECT, detail, advice)
    if status.set_aside_receipts:
        yield Finding(
            "warning",
            SUBJECT,
            f"The Cloud will not take {status.set_aside_receipts:,} receipt(s), now set aside.",
            "Retry or dismiss them on the overview, or one by one with `onceward cloudlink`.",
            "set-aside",
        )
    if status.oldest_pending_s > _LATE_RECEIPT_S:
        detail = f"A receipt has awaited the Cloud for {status.oldest_pending_s:,.0f} s."
        yield Finding("warning", SUBJECT, detail, "Check the broker and the Cloud.")
    if abs(offset_s := status.clock_offset_s or 0) > _SKEW_S:
        side = "behind" if offset_s > 0 else "ahead of"
        detail = f"This machine's clock is {abs(offset_s):,.0f} s {side} the Cloud's."
        yield Finding("warning", SUBJECT, detail, "Turn on NTP.")
    for integration in status.integrations:
        if integration.problem:
            advice = "Narrow `expose` in [plugins.cloudlink], then reload."
            yield Finding("error", SUBJECT, integration.problem, advice)


def of_keys(settings: CloudSettings, now_ms: int) -> Iterator[Finding]:
    """Warn if a needed list of the Cloud's keys has none that is valid, now or in a month."""
    needed = {"session_keys": settings.mode == "gateway-signed", "offer_keys": settings.control}
    for name in filter(needed.get, needed):
        keys = Keyring(getattr(settings, name))
        advice = f"Add the Cloud's public key to {name}, then reload."
        if not keys.valid_at(now_ms):
            yield Finding("error", SUBJECT, f"No key in {name} is valid now.", advice)
        elif not keys.valid_at(now_ms + _KEY_NOTICE_DAYS * 86_400_000):
            detail = f"Every key in {name} ends within {_KEY_NOTICE_DAYS} days."
            yield Finding("warning", SUBJECT, detail, advice)
