"""The checks that come before a request may claim its job id.

What fails them gets no receipt, because a receipt for it could be false or unbounded.
"""

from onceward.authority.soundness import PREFIXED
from onceward.canonical import canonical_json
from onceward.errors import Refusal
from onceward.model.job import Request
from onceward.store.keys import Keys
from onceward.store.transaction import Transaction

RESTORED_AT = "onceward.restored_at_ms"
FORGOTTEN_UNTIL = "onceward.forgotten_until_ms"
"""The latest expiry among the job ids that 0.1 deleted. No id is deleted any more."""

_MAX_ARGUMENT_BYTES = 65_536
_MAX_NAME = 320
_MAX_TIME_MS = 2**53 - 1


def digest_of(keys: Keys, request: Request) -> bytes:
    """What makes two requests the same job. It is keyed, since an argument may be a short code."""
    if not (PREFIXED.fullmatch(request.job_id) and PREFIXED.fullmatch(request.caller)):
        raise Refusal("INVALID_REQUEST", "A job id or caller is 1 to 400 visible ASCII characters.")
    for name in (request.capability, request.target, request.on_behalf_of or ""):
        if len(name) > _MAX_NAME or not name.isprintable():
            raise Refusal("INVALID_REQUEST", f"A name is at most {_MAX_NAME} printable characters.")
    if not 0 <= (request.expires_at_ms or 0) <= _MAX_TIME_MS:
        raise Refusal("INVALID_REQUEST", "The expiry is not a time in Unix milliseconds.")
    try:
        arguments = canonical_json(dict(request.arguments))
    except (ValueError, RecursionError):
        raise Refusal("INVALID_REQUEST", "The arguments are not plain JSON.") from None
    if len(arguments) > _MAX_ARGUMENT_BYTES:
        raise Refusal("INVALID_REQUEST", f"The arguments exceed {_MAX_ARGUMENT_BYTES} bytes.")
    intent = [request.caller, request.capability, request.target, request.fingerprint]
    return keys.digest("job", [*intent, arguments.decode()])


def check_horizon(tx: Transaction, request: Request) -> None:
    """Refuse a request that the ledger may once have known. It must not be called rejected."""
    issued_at_ms, expires_at_ms = request.issued_at_ms, request.expires_at_ms
    if issued_at_ms is not None and issued_at_ms <= (tx.recall(RESTORED_AT, int) or -1):
        raise Refusal("PREDATES_RESTORE", "It was issued before a restore, and may have run.")
    if expires_at_ms is not None and expires_at_ms <= (
        until_ms := tx.recall(FORGOTTEN_UNTIL, int) or -1
    ):
        raise Refusal(
            "MESSAGE_EXPIRED",
            f"Its record may be gone: version 0.1 deleted jobs that expire up to {until_ms}. "
            "A new job needs a later expiry, or none.",
        )
