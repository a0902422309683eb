"""Invitations, and the joins that use them up.

An invitation enrols one key. That key may repeat its join, and no other can use it.
"""

import re
import secrets
import uuid

from sqlalchemy import Connection, delete, func, insert, select, update

from onceward import Refusal, read_text
from onceward_cloud import fleet, record
from onceward_cloud.keys import Keys
from onceward_cloud.model import Invited, Operator
from onceward_cloud.rules import CREDENTIAL_ID
from onceward_cloud.settings import Broker, CloudSettings
from onceward_cloud.store.database import now_ms
from onceward_cloud.store.tables import AnyRow, gateways, invitations, shards
from onceward_plugins.cloudlink.wire import Enrolment, Invitation, JoinRequest
from onceward_plugins.http import HttpError

_REPEATABLE_MS = 86_400_000
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", re.DOTALL)


def invite(
    db: Connection,
    settings: CloudSettings,
    keys: Keys,
    name: str,
    valid_s: int,
    replace: bool,
    by: Operator,
) -> Invited:
    """Make an invitation, and take back any earlier one for this name."""
    if not (settings.url.startswith("https:") or settings.is_local):
        raise Refusal(
            "TLS_REQUIRED",
            f"No gateway would join at {settings.url}, which is not HTTPS. Set cert_file in "
            "[http], or put a proxy in front and set public_url and trusted_proxies.",
        )
    now = now_ms()
    stale = (invitations.c.name == name) | (invitations.c.expires_at_ms <= now)
    db.execute(delete(invitations).where(stale))
    if fleet.find(db, name) and not replace:
        detail = f"{name} has joined. Choose another name, or invite its successor with `replace`."
        raise Refusal("NAME_CONFLICT", detail)
    number, session = keys.newest(db), keys.session_signer
    offer = keys.offer_signer(db, number)
    invitation = Invitation(
        url=settings.url,
        gateway_id=str(uuid.uuid4()),
        secret=secrets.token_urlsafe(32),
        session_key_id=session.key_id,
        session_key=session.public_key,
        offer_key_id=offer.key_id,
        offer_key=offer.public_key,
    )
    terms = {"gateway_id": invitation.gateway_id, "expires_at_ms": now + valid_s * 1000}
    digest = keys.secret("invitation", invitation.secret)
    db.execute(insert(invitations).values(name=name, digest=digest, offer_key=number, **terms))
    record.note(db, "gateway.invited", by, name, **terms)
    return Invited(
        invitation=invitation.text(),
        gateway_id=invitation.gateway_id,
        expires_at_ms=now + valid_s * 1000,
    )


def enrol(db: Connection, keys: Keys, request: JoinRequest) -> AnyRow:
    """The row of the gateway that this request makes, or made before."""
    key, now = request.key, now_ms()
    is_it = invitations.c.digest == keys.secret("invitation", request.secret)
    invited = db.execute(select(invitations).where(is_it).with_for_update()).first()
    if not invited or invited.expires_at_ms <= now:
        raise _unusable("This invitation has expired or was taken back")
    key.verify(invited.gateway_id)
    held = fleet.find(db, invited.name, lock=True)
    if invited.used_by_key:
        if held and invited.used_by_key == key.public_key == held.public_key:
            return held
        raise _unusable("This invitation has been used")
    if held:
        fleet.forget(db, held)
    used = {"used_by_key": key.public_key, "expires_at_ms": now + _REPEATABLE_MS}
    db.execute(update(invitations).where(is_it).values(used))
    shard_count = db.execute(select(func.count()).select_from(shards)).scalar_one()
    db.execute(
        insert(gateways).values(
            id=invited.gateway_id,
            name=invited.name,
            shard=uuid.UUID(invited.gateway_id).int % shard_count,
            enrolled_at_ms=now,
            key_id=key.key_id,
            public_key=key.public_key,
            offer_key=invited.offer_key,
        )
    )
    record.note(
        db, "gateway.joined", None, invited.name, public_key=key.public_key, replaces=bool(held)
    )
    return fleet.get(db, invited.name)


def answer(gateway: AnyRow, broker: Broker, keys: Keys, password: str | None) -> Enrolment:
    reach = broker.for_gateways()
    # The file may hold a private key too, which must stay here.
    authority = _CERTIFICATE.findall(read_text(reach.ca_file, 1 << 19)) if reach.ca_file else ()
    return Enrolment(
        name=gateway.name,
        gateway_id=gateway.id,
        public_key=gateway.public_key,
        credential_id=CREDENTIAL_ID,
        broker_url=reach.url,
        prefix=broker.prefix_of(gateway.shard),
        broker_authority="\n".join(authority) or None,
        username=gateway.id if password else None,
        password=password,
    ).signed(keys.session_signer)


def _unusable(why: str) -> HttpError:
    return HttpError(403, "INVITATION_REFUSED", f"{why}. Ask for a new one.")
