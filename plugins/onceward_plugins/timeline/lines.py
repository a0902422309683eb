"""Turns each job, audit entry and gap into a line. Plugins word their own parts of the record.

No line claims more than is known. A code was used, and a caller asked: nobody is said to have come
in, and nothing to have happened.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from onceward import AuditEntry, Host, Receipt, Stage
from onceward_plugins.timeline.gaps import Gap
from onceward_plugins.timeline.lock_events import ALREADY, BACK, OFFLINE, REMOVED, LockEvent
from onceward_plugins.timeline.moments import Moment
from onceward_plugins.wording import Words

_MAX_DETAIL = 300

_CORE_CHANGES = {
    "grant.stored": "The grant {grant} was given or changed.",
    "grant.revoked": "The grant {grant} was revoked.",
    "target.repinned": "The grants of {target} were moved to its replacement.",
    "clock.accepted": "The machine's clock was accepted. The gateway had seen {was_ms}.",
    "configuration.reloaded": "The configuration was reloaded.",
    "configuration.changed": "The settings were changed: {keys}.",
    "configuration.undone": "The last change of settings did not take, and was undone.",
    "backup.downloaded": "A backup was downloaded.",
    "restore.done": "A backup was restored. Its record ends on {backup_last_seen_ms}.",
    "restore.lost_commits": "The database lost commits. Its record ends on {backup_last_seen_ms}.",
    "restore.confirmed": "What had been suspended was confirmed.",
}

_CONSENTS = {
    "consent.asked": "{who} asked for consent to {wish}.",
    "consent.allowed": "{who} was allowed to {wish}, once.",
    "consent.denied": "{who} was not allowed to {wish}.",
    "consent.lapsed": "{who} had asked to {wish}, and that lapsed with nothing sent.",
}

_METHODS = {
    "keypad": " at the keypad",
    "manual": " by hand",
    "remote": " by a remote command",
    "auto": " by itself",
}


def job(receipt: Receipt, words: Words, host: Host) -> Moment:
    """The line of a job, refused or not."""
    who = receipt.on_behalf_of or receipt.caller
    wish = words.action(receipt.capability, receipt.target, receipt.arguments)
    detail = receipt.detail
    if receipt.stage is Stage.PROVIDER_ACCEPTED:
        is_worded = receipt.capability in host.capabilities
        detail = "" if is_worded else _listed(receipt.arguments, words)
    elif receipt.failure_code == "CONSENT_REQUIRED":
        detail = "It needed a person's consent, so nothing was sent."
    return Moment(
        at_ms=receipt.received_at_ms or 0,
        kind="refusal" if receipt.stage is Stage.EDGE_REJECTED else "job",
        text=words.job(receipt) or words.asked(receipt, f"to {wish}"),
        detail=detail,
        target=current_name(host, receipt.target),
        who=who,
        who_name=words.name(who),
        stage=receipt.stage,
        failure_code=receipt.failure_code,
        reference=receipt.job_id,
    )


def change(entry: AuditEntry, words: Words, host: Host) -> Moment:
    """The line of a change. One that nobody words is shown as its kind and its details."""
    details = dict(entry.details)
    who, target, by = _subject(entry), _text(details.get("target")), _text(details.pop("by", None))
    if text := words.fill(_CORE_CHANGES.get(entry.kind), details):
        detail = _covered(entry, words)
    elif entry.kind in _CONSENTS:
        wish = words.action(details["capability"], details["target"], details["arguments"])
        text = _CONSENTS[entry.kind].format(who=words.actor(details["caller"]), wish=wish)
        detail = ""
    elif told := words.entry(entry):
        text, detail = told.text, told.detail
    else:
        text = entry.kind.replace(".", " ").replace("_", " ").replace("-", " ").capitalize() + "."
        detail = _listed(details, words)
    return Moment(
        at_ms=entry.at_ms,
        kind="change",
        text=text,
        detail=f"{detail} By {words.name(by)}.".strip() if by else detail,
        target=target and current_name(host, target),
        who=who,
        who_name=who and words.name(who),
        reference=entry.id,
    )


def refusal(entry: AuditEntry, words: Words) -> Moment:
    """The line of a request that was turned away before it became a job."""
    details = dict(entry.details)
    who, code = _subject(entry), _text(details.pop("code", None))
    target = _text(details.get("target"))
    details.pop("caller", None)
    if entry.kind == "request.flood":
        text = f"{details.pop('unlisted', 'More')} more requests were turned away."
        detail = _listed(details, words)
    elif told := words.entry(entry):
        text, detail = told.text, told.detail
    else:
        text = f"A request{f' from {words.name(who)}' if who else ''} was turned away."
        detail = _listed(details, words)
    return Moment(
        at_ms=entry.at_ms,
        kind="refusal",
        text=text,
        detail=detail,
        target=target,
        who=who,
        who_name=who and words.name(who),
        failure_code=code,
        reference=entry.id,
    )


def lock_event(entry: AuditEntry, words: Words, host: Host) -> Moment:
    """The line of something that a lock reported."""
    event = msgspec.convert(entry.details, LockEvent)
    known = event.identity if host.find_target(event.identity) else event.target
    lock, label = words.target(known), event.label
    if event.action == "state":
        text, label = _state_change(event, lock), ""
    elif event.who:
        text = f"The code issued to {words.name(event.who)} was used at {lock}."
        label = f"{label or event.action.capitalize()}, slot {event.slot}."
    elif event.slot:
        text = f"The code in slot {event.slot} was used at {lock}."
    elif event.action in ("lock", "unlock"):
        text = f"{lock} reported that it was {event.action}ed{_METHODS.get(event.method, '')}."
    elif event.action == "operate":
        text = f"{lock} reported that it was operated{_METHODS.get(event.method, '')}."
    else:
        text = f"{lock} sent a notification."
    if event.slot and event.action == "other":
        # Such as "New user code added", which names a slot although no code was used.
        text, label = f"{lock} sent a notification about slot {event.slot}.", event.label
    return Moment(
        at_ms=entry.at_ms,
        kind="lock",
        text=text,
        detail=label,
        target=current_name(host, known),
        who=event.who,
        who_name=event.who and words.name(event.who),
        reference=entry.id,
    )


def gap(found: Gap, words: Words, host: Host) -> Moment:
    """The line of a time when the gateway was not watching."""
    ends_at_ms, target = found.ends_at_ms, None
    verb = "is" if ends_at_ms is None else "was"
    if found.lock:
        lock = host.find_target(found.lock)
        target = lock.name if lock else found.lock_name
        cause = f"{words.target(target)} {verb} offline"
    elif found.adapter:
        cause = f"adapter {found.adapter} {verb} not connected"
    else:
        cause = "the gateway was off"
    if ends_at_ms is None:
        text, detail = f"Not watching: {cause}.", "This still lasts."
    else:
        span = "up to " * found.abrupt + _duration(ends_at_ms - found.starts_at_ms)
        if ends_at_ms < found.starts_at_ms:  # The clock was put back meanwhile.
            span = "an unknown time"
        text = f"Not watching for {span}: {cause}."
        used = "The lock" if found.lock else "Locks"
        detail = f"It lasted until {words.time(ends_at_ms)}. {used} may have been used unseen."
    if found.abrupt:
        detail = f"It stopped without warning, at some time after this last record. {detail}"
    return Moment(
        at_ms=found.starts_at_ms,
        kind="gap",
        text=text,
        detail=detail,
        target=target,
        ends_at_ms=ends_at_ms,
    )


def doubted(moment: Moment) -> Moment:
    """A line that is dated in the future."""
    return replace(
        moment, detail=f"The clock was ahead, so this time is wrong. {moment.detail}".strip()
    )


def current_name(host: Host, written: str) -> str:
    """`adapter/name` for a target that may be written by its id."""
    found = host.find_target(written)
    return found.name if found else written


def _subject(entry: AuditEntry) -> str | None:
    return _text(entry.details.get("who") or entry.details.get("caller"))


def _state_change(event: LockEvent, lock: str) -> str:
    if event.label == OFFLINE:
        went = "was found" if event.method == ALREADY else "went"
        return f"{lock} {went} offline. What happens at it is not seen."
    if event.label == REMOVED:
        return f"{lock} is no longer listed."
    if event.method == BACK:
        return f"{lock} is back, and reads {event.label or 'unknown'}."
    return f"{lock} now reads {event.label}."


def _covered(entry: AuditEntry, words: Words) -> str:
    """What a stored grant set allows."""
    covered = " ".join(
        f"{words.name(each['who'])} "
        f"{words.right(each['capability']) or 'may use ' + each['capability']} "
        f"on {words.detail('targets', each['targets'])}."
        for each in (entry.details.get("grants", ()) if entry.kind == "grant.stored" else ())
    )
    return _shortened(covered[:1].upper() + covered[1:] if covered[:4] == "the " else covered)


def _listed(details: dict[str, Any], words: Words) -> str:
    listed = "; ".join(
        f"{key.removesuffix('_ms').replace('_', ' ')}: {words.detail(key, value)}"
        for key, value in details.items()
        if value not in (None, "", [], {})
    )
    return listed and _shortened(f"{listed[0].upper()}{listed[1:].rstrip('.')}.")


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_DETAIL else f"{text[:_MAX_DETAIL]}…"


def _text(value: object) -> str | None:
    return value if isinstance(value, str) and value else None


def _duration(span_ms: int) -> str:
    seconds = max(1, -(-span_ms // 1000))
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{round(seconds / size)} {unit}"
    return f"{seconds} second{'s' * (seconds > 1)}"
