"""The record in sentences that claim no more than it knows.

A code was used, and a pass asked: nobody is said to have come in, and nothing to have happened.
"""

from typing import Any

import msgspec
from msgspec.structs import replace

from onceward import AuditEntry, Receipt, Stage
from onceward_plugins.timeline.gaps import Gap
from onceward_plugins.timeline.lock_events import LockEvent
from onceward_plugins.timeline.moments import Moment
from onceward_plugins.timeline.names import GATEWAY, Names

_MAX_DETAIL = 300

_JOBS = {
    "device.power.set.v1": "to switch {target} {power}",
    "zwave_js.set_lock_usercode.v1": "to set {code} in slot {code_slot} of {target}",
    "zwave_js.clear_lock_usercode.v1": "to clear {code} from slot {code_slot} of {target}",
    "mqtt.publish.v1": "to publish a message to the topic {topic}",
    "script.run.v1": "to run the script {script}",
}

_CHANGES = {
    "pass.created": "A pass was issued to {who}, from {starts_at_ms} until {ends_at_ms}.",
    "pass.extended": "The pass issued to {who} now ends on {ends_at_ms}.",
    "pass.revoked": "The pass issued to {who} was revoked.",
    "pass.erased": "A pass was erased, with its guest's name.",
    "code.set": "The code issued to {who} was seen in slot {slot} of {target}.",
    "code.missing": "The code issued to {who} is not in slot {slot} of {target}.",
    "code.copied": "The code issued to {who} was also seen in slot {slot} of {target}.",
    "code.removed": "The code issued to {who} is gone: slot {slot} of {target} reads empty.",
    "code.replaced": "Another code took the place of the one issued to {who}, in {target}.",
    "code.dismissed": "The code issued to {who} was marked as gone from {target}, unobserved.",
    "code.retried": "More attempts were allowed for the code issued to {who}, in {target}.",
    "script.approved": "The script {script} was approved for {callers}.",
    "script.paused": "The script {script} changed, so its approval was paused.",
    "script.revoked": "The approval of the script {script} was revoked.",
    "grant.stored": "The grant {grant} was given or changed.",
    "grant.revoked": "The grant {grant} was revoked.",
    "credential.issued": "A token with the role {role} was issued for {who}.",
    "credential.revoked": "A token of {who} was revoked.",
    "session.opened": "A browser signed in as {who}, with the role {role}.",
    "cloudlink.paused": "Cloud control was paused.",
    "cloudlink.resumed": "Cloud control was resumed.",
    "target.repinned": "The grants of {target} were moved to its replacement.",
    "clock.accepted": "The machine's clock was accepted. The gateway had seen {was_ms}.",
    "configuration.reloaded": "The configuration was reloaded.",
    "restore.done": "A backup was restored. Its record ends on {backup_last_seen_ms}.",
    "restore.lost_commits": "The database lost commits. Its record ends on {backup_last_seen_ms}.",
    "restore.confirmed": "What came from a backup was confirmed.",
}

_METHODS = {
    "keypad": " at the keypad",
    "manual": " by hand",
    "remote": " by a remote command",
    "auto": " by itself",
}


def job(receipt: Receipt, names: Names) -> Moment:
    who = receipt.on_behalf_of or receipt.caller
    target, arguments = names.title(receipt.target), receipt.arguments
    is_code = receipt.caller == GATEWAY and who.startswith("pass:")
    known = {
        "target": target,
        "script": _script(receipt.target),
        "code": f"the code issued to {names.person(who)}" if is_code else "a code",
    }
    if isinstance(value := arguments.get("value"), bool):
        known["power"] = "on" if value else "off"
    wish = _fill(_JOBS.get(receipt.capability), {**arguments, **known})
    text = (
        f"{_actor(receipt.caller, names)} asked {wish or f'for {receipt.capability} on {target}'}"
    )
    if receipt.on_behalf_of and not is_code:
        text += f", on behalf of {names.person(who)}"
    if receipt.stage is Stage.PROVIDER_ACCEPTED:
        detail = "" if wish else _listed(arguments, names)
    else:
        detail = receipt.detail
    return Moment(
        at_ms=receipt.received_at_ms or 0,
        kind="refusal" if receipt.stage is Stage.EDGE_REJECTED else "job",
        text=f"{text}.",
        detail=detail,
        target=names.name(receipt.target),
        who=who,
        who_name=names.person(who),
        stage=receipt.stage,
        failure_code=receipt.failure_code,
        reference=receipt.job_id,
    )


def change(entry: AuditEntry, names: Names) -> Moment:
    details = dict(entry.details)
    who, target, by = subject(entry), _text(details.get("target")), _text(details.pop("by", None))
    shown = {key: _show(key, value, names) for key, value in details.items()}
    if target:
        shown["script"] = _script(target)
    if text := _fill(_CHANGES.get(entry.kind), shown):
        detail = _reach(entry, names)
    else:
        text = entry.kind.replace(".", " ").replace("_", " ").replace("-", " ").capitalize() + "."
        detail = _listed(details, names)
    return Moment(
        at_ms=entry.at_ms,
        kind="change",
        text=text,
        detail=f"{detail} By {names.person(by)}.".strip() if by else detail,
        target=target and names.name(target),
        who=who,
        who_name=who and names.person(who),
        reference=entry.id,
    )


def refusal(entry: AuditEntry, names: Names) -> Moment:
    details = dict(entry.details)
    who, code = subject(entry), _text(details.pop("code", None))
    target = _text(details.get("target"))
    if entry.kind == "request.flood":
        text = f"{details.pop('unlisted', 'More')} more requests were turned away."
    elif code == "PASS_ENDED" and who:
        text, details = f"The link issued to {names.person(who)} was refused: its pass is over.", {}
    else:
        text = f"A request{f' from {names.person(who)}' if who else ''} was turned away."
    details.pop("caller", None)
    return Moment(
        at_ms=entry.at_ms,
        kind="refusal",
        text=text,
        detail=_listed(details, names),
        target=target,
        who=who,
        who_name=who and names.person(who),
        failure_code=code,
        reference=entry.id,
    )


def lock_event(entry: AuditEntry, names: Names) -> Moment:
    event = msgspec.convert(entry.details, LockEvent)
    known = event.identity if names.find(event.identity) else event.target
    lock, label = names.title(known), event.label
    if event.action == "state":
        text, label = _state_change(event, lock), ""
    elif event.who:
        text = f"The code issued to {names.person(event.who)} was used at {lock}."
        label = f"{label or event.action.capitalize()}, slot {event.slot}."
    elif event.slot:
        text = f"The code in slot {event.slot} was used at {lock}."
    elif event.action in ("lock", "unlock"):
        text = f"{lock} reported that it was {event.action}ed{_METHODS.get(event.method, '')}."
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
        target=names.name(known),
        who=event.who,
        who_name=event.who and names.person(event.who),
        reference=entry.id,
    )


def gap(found: Gap, names: Names) -> Moment:
    ends_at_ms = found.ends_at_ms
    cause = f"adapter {found.adapter} was not connected" if found.adapter else "the gateway was off"
    if ends_at_ms is None:
        text, detail = (
            f"Not watching: adapter {found.adapter} is not connected.",
            "This still lasts.",
        )
    else:
        span = "up to " * found.abrupt + _duration(ends_at_ms - found.starts_at_ms)
        if ends_at_ms < found.starts_at_ms:  # The clock was put back meanwhile.
            span = "an unknown time"
        text = f"Not watching for {span}: {cause}."
        detail = f"It lasted until {names.time(ends_at_ms)}. Locks may have been used unseen."
    if found.abrupt:
        detail = f"It stopped without warning, at some time after this last record. {detail}"
    return Moment(
        at_ms=found.starts_at_ms, kind="gap", text=text, detail=detail, ends_at_ms=ends_at_ms
    )


def doubted(moment: Moment) -> Moment:
    """A line that is dated in the future."""
    return replace(
        moment, detail=f"The clock was ahead, so this time is wrong. {moment.detail}".strip()
    )


def subject(entry: AuditEntry) -> str | None:
    return _text(entry.details.get("who") or entry.details.get("caller"))


def _state_change(event: LockEvent, lock: str) -> str:
    if event.label == "unavailable":
        return f"{lock} went offline. What happens at it is not seen."
    if event.method == "found":
        return f"{lock} is back, and reads {event.label}."
    return f"{lock} now reads {event.label}."


def _actor(caller: str, names: Names) -> str:
    if caller == GATEWAY:
        return "The gateway"
    if caller.startswith("script:"):
        return f"The script {caller.partition(':')[2]}"
    name = names.person(caller)
    return f"The pass issued to {name}" if caller.startswith("pass:") else name


def _script(target: str) -> str:
    return target.partition("/")[2].removeprefix("#")


def _reach(entry: AuditEntry, names: Names) -> str:
    """What a new pass or grant covers."""
    if entry.kind == "pass.created":
        return f"It covers {_show('targets', entry.details.get('targets'), names)}."
    covered = " ".join(
        f"{names.person(each['who'])} {_may(each['capability'])} on "
        f"{_show('targets', each['targets'], names)}."
        for each in (entry.details.get("grants", ()) if entry.kind == "grant.stored" else ())
    )
    return _shortened(covered[:1].upper() + covered[1:] if covered[:4] == "the " else covered)


def _may(capability: str) -> str:
    right = capability.removeprefix("answer:")
    return f"may use {capability}" if right == capability else f"has the right “{right}”"


def _fill(template: str | None, values: dict[str, Any]) -> str | None:
    """None if there is no sentence, or the record lacks one of its parts."""
    try:
        return template and template.format_map(values)
    except KeyError:
        return None


def _show(key: str, value: Any, names: Names) -> str:
    if isinstance(value, list):
        return ", ".join(_show(key, each, names) for each in value)
    if isinstance(value, str) and key in ("who", "caller", "callers"):
        return names.person(value)
    if isinstance(value, str) and key in ("target", "targets"):
        return names.title(value)
    is_time = key.endswith("_at_ms") or key in ("was_ms", "now_ms", "backup_last_seen_ms")
    if is_time and isinstance(value, int) and 0 <= value < 2**47:
        return names.time(value)
    return str(value)


def _listed(details: dict[str, Any], names: Names) -> str:
    listed = "; ".join(
        f"{key.removesuffix('_ms').replace('_', ' ')}: {_show(key, value, names)}"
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
