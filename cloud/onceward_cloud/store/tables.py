"""The tables as queries name them. `migrations.py` has their types and constraints."""

from typing import Any

import msgspec
from sqlalchemy import Row, TableClause, column, table

AnyRow = Row[Any]


def _table(name: str, columns: str) -> TableClause:
    return table(name, *map(column, columns.split()))


offer_keys = _table("offer_keys", "number salt public_key")
workers = _table("workers", "id seen_at_ms")
shards = _table("shards", "number worker revision")
"""A higher `revision` tells the shard's worker to look at its gateways again."""
tokens = _table("tokens", "name digest operator")
browser_sessions = _table("browser_sessions", "position digest token_digest created_at_ms")
invitations = _table("invitations", "name digest gateway_id offer_key expires_at_ms used_by_key")
gateways = _table(
    "gateways",
    "id name shard enrolled_at_ms key_id public_key next_key_id next_public_key offer_key "
    "session_id session_epoch report_sequence online since_ms run_id past_run_ids cloned_at_ms "
    "manifest",
)
"""A removed gateway has no name. Its row stays until its login at the broker is gone."""
streams = _table("streams", "position gateway_id stream_id epoch kind state")
integrations = _table("integrations", "gateway_id name topology observations")
jobs = _table(
    "jobs",
    "position id gateway operator job_id gateway_id run_id target intent offered_at_ms "
    "expires_at_ms receipt receipt_at_ms",
)
"""`job_id` is the operator's id for a job, and `id` the wire's."""
pruned_jobs = _table("pruned_jobs", "mark")
record = _table("record", "position at_ms kind operator gateway details")


def dump(value: Any) -> str:
    """JSON for a text column. The wire's large integers stay strings."""
    return msgspec.json.encode(value, enc_hook=str).decode()


def load(stored: str) -> Any:
    return msgspec.json.decode(stored)
