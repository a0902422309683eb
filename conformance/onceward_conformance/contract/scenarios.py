"""Sets up and performs one scenario of a contract.

Its outcome follows from its input alone.
"""

from typing import Any

from onceward import Refusal
from onceward_conformance.contract.folder import Folder
from onceward_conformance.contract.judge import Surroundings, decode, judge
from onceward_plugins.cloudlink.wire import (
    Binding,
    Members,
    Uint64,
    business_digest,
    manifest_checksum,
    parse,
)

Outcome = dict[str, Any]


def perform(folder: Folder, operation: str, given: Members) -> Outcome:
    """The outcome, under the names that the scenario's `expected` uses."""
    if operation == "validate":
        return _validate_document(folder, given) if "fixture" in given else _validate_value(given)
    if (operation, given.get("projection")) == ("digest", "runtime-manifest-without-checksum"):
        manifest = folder.document(given["fixture"]).members["payload"]["manifest"]
        return {"wire_accepted": True, "digest": manifest_checksum(manifest)}
    raise LookupError(f"this runner cannot {operation} that")


def surroundings(folder: Folder, given: Members) -> Surroundings:
    """The receiver's state as the scenario's input describes it."""
    around = Surroundings(persisted=frozenset(map(int, given.get("persisted_positions", ()))))
    if session := given.get("current_session"):
        numbers = int(session["session_epoch"]), int(session["credential_generation"])
        around.session = Binding(session["gateway_id"], session["session_id"], *numbers)
    if "evaluation_time_ms" in given:
        around.now_ms = Uint64.parse(given["evaluation_time_ms"])
    if "topology_fixture" in given:
        around.topology = folder.document(given["topology_fixture"]).value
    if "prior_fixture" in given:
        around.held.append(folder.document(given["prior_fixture"]))
    if "accepted_delivery_fixture" in given:
        around.sent.append(folder.document(given["accepted_delivery_fixture"]))
    if "prior_acknowledged_position" in given:
        around.acknowledged = int(given["prior_acknowledged_position"])
    for loss in given.get("declared_loss_ranges", ()):
        span = range(int(loss["first"]), int(loss["last"]) + 1)
        around.lost.append((loss["stream_id"], int(loss["stream_epoch"]), span))
    return around


def _validate_value(given: Members) -> Outcome:
    try:
        if given["type"] == "uint64":
            Uint64.parse(given["value"])
        elif given["type"] == "raw-json":
            raw = given["raw"]
            parse(bytes.fromhex(raw) if given["encoding"] == "hex" else raw.encode())
        else:
            raise LookupError(f"this runner cannot validate a {given['type']}")
    except Refusal as refusal:
        return {"accepted": False, "failure_code": refusal.code}
    return {"accepted": True}


def _validate_document(folder: Folder, given: Members) -> Outcome:
    around = surroundings(folder, given)
    outcome = {
        "wire_accepted": False,
        "prior_wire_accepted": bool(around.held),
        "accepted_delivery_wire_accepted": bool(around.sent),
        "context_accepted": False,
        "state_changed": False,
        "successful_receipt_permitted": False,
    }
    try:
        members = folder.parse(given["fixture"])
        _mutate(members, given.get("semantic_mutation", {}))
        document = decode(members)
        outcome["wire_accepted"] = True
        outcome["state_changed"] = judge(document, around)
    except Refusal as refusal:
        return {**outcome, "failure_code": refusal.code}
    return {**outcome, "context_accepted": True, "successful_receipt_permitted": True}


def _mutate(members: Members, mutation: Members) -> None:
    members.update(mutation.get("top_level_overrides", {}))
    for part in ("delivery", "payload"):
        if overrides := mutation.get(f"{part}_overrides"):
            members[part].update(overrides)
    if "duplicate_cursor_index" in mutation:
        members["cursors"].append(members["cursors"][mutation["duplicate_cursor_index"]])
    if mutation.get("recompute_business_digest"):
        members["delivery"]["digest"] = business_digest(members["message_kind"], members["payload"])
