"""Storing a gateway's fleet report, which brings it online and keeps both sides' keys in step.

Each start of a gateway has a new run id. One that comes back after another has taken its place
proves that two copies run, which neither a restart nor a restored backup can cause.
"""

from typing import Any

from msgspec import UNSET
from sqlalchemy import Connection

from onceward import Refusal
from onceward_cloud import fleet, jobs, record
from onceward_cloud.keys import Keys
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import AnyRow, dump, load
from onceward_plugins.cloudlink.wire import FleetReport, Members, key_notice

_RUNS_REMEMBERED = 16


def admit(
    db: Connection, gateway: AnyRow, keys: Keys, report: FleetReport
) -> tuple[AnyRow, list[Members]]:
    """The gateway's new row and what to send it, for a report whose signature is valid."""
    if report.sequence < int(gateway.report_sequence or 0):
        raise Refusal("MESSAGE_EXPIRED", "A later report is held.")
    was_online = gateway.online
    gateway = fleet.change(
        db,
        gateway,
        report_sequence=str(report.sequence),
        offer_key=keys.newest_of(db, report.offer_key_ids) or gateway.offer_key,
        **presence(gateway, True),
        **_run(db, gateway, report.run_id),
        **_own_keys(db, gateway, report),
    )
    missed = [] if was_online else jobs.unanswered(db, keys, gateway)
    return gateway, [notice(db, keys, gateway), *missed]


def presence(gateway: AnyRow, online: bool) -> dict[str, Any]:
    """The columns that say so."""
    since_ms = gateway.since_ms if online == gateway.online else now_ms()
    return {"online": int(online), "since_ms": since_ms}


def notice(db: Connection, keys: Keys, gateway: AnyRow) -> Members:
    """The newest offer key, signed by the newest that the gateway trusts."""
    number = keys.newest(db)
    return key_notice(
        fleet.binding_of(gateway),
        keys.offer_signer(db, gateway.offer_key),
        report_sequence=int(gateway.report_sequence),
        number=number,
        newest=keys.offer_signer(db, number),
        gateway_key_ids=list(filter(None, (gateway.key_id, gateway.next_key_id))),
    )


def _run(db: Connection, gateway: AnyRow, run_id: str) -> dict[str, Any]:
    if run_id == gateway.run_id:
        return {}
    past = load(gateway.past_run_ids)
    kept = [each for each in (*past, gateway.run_id) if each and each != run_id]
    values: dict[str, Any] = {"run_id": run_id, "past_run_ids": dump(kept[-_RUNS_REMEMBERED:])}
    if run_id in past and not gateway.cloned_at_ms:
        record.note(db, "gateway.cloned", None, gateway.name)
        values["cloned_at_ms"] = now_ms()
    return values


def _own_keys(db: Connection, gateway: AnyRow, report: FleetReport) -> dict[str, Any]:
    """The next key becomes the only one when it first signs a report."""
    assert report.message_authentication is not UNSET
    values: dict[str, Any] = {}
    signer_id = report.message_authentication.key_id
    if signer_id == gateway.next_key_id:
        values = {"key_id": signer_id, "public_key": gateway.next_public_key}
        record.note(db, "gateway.key_rotated", None, gateway.name, **values)
        values |= {"next_key_id": None, "next_public_key": None}
    if report.next_key is not UNSET and report.next_key.key_id != signer_id:
        report.next_key.verify(gateway.id)
        key = report.next_key
        values |= {"next_key_id": key.key_id, "next_public_key": key.public_key}
    return values
