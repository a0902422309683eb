"""A backup has forgotten later revocations, so what it holds is suspended until confirmed."""

from typing import TYPE_CHECKING

from onceward.store.transaction import Transaction

if TYPE_CHECKING:
    from onceward.runtime.gateway import Gateway

UNCONFIRMED = "onceward.restore_unconfirmed"
RESTORES = "onceward.restores"
CONFIRMED_RESTORES = "onceward.confirmed_restores"


def catch_up_on_restores(tx: Transaction, gateway: "Gateway") -> None:
    """Tell each service of a restore or confirmation, even one that it was disabled during."""
    restores, confirmed = (tx.recall(key, int) or 0 for key in (RESTORES, CONFIRMED_RESTORES))
    for name, service in gateway.services.items():
        for key, count, hook in (
            (f"{RESTORES}.{name}", restores, service.restored),
            (
                f"{CONFIRMED_RESTORES}.{name}",
                confirmed * (confirmed == restores),
                service.confirmed,
            ),
        ):
            if count > (tx.recall(key, int) or 0):
                hook(tx)
                tx.remember(key, count)


def confirm(tx: Transaction, gateway: "Gateway", by: str) -> int | None:
    """Lift the suspension. Returns the number of grant sets, or None if nothing was waiting."""
    if not tx.recall(UNCONFIRMED, bool):
        return None
    tx.remember(UNCONFIRMED, False)
    tx.remember(CONFIRMED_RESTORES, tx.recall(RESTORES, int))
    count = tx.execute("UPDATE grant_sets SET suspended = 0 WHERE suspended")
    catch_up_on_restores(tx, gateway)
    tx.audit("restore.confirmed", by=by)
    return count
