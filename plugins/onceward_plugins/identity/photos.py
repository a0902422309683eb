"""Stores the photos that show who stood at the panel to register.

Nothing analyses them, and only JPEG, PNG and WebP images are taken.
"""

import re
import secrets

from onceward import Refusal, Transaction

MAX_BYTES = 2 << 20
MAX_TOTAL_BYTES = 256 << 20
KEPT_PER_PERSON = 5
KEPT_UNCLAIMED = 10
# Never SVG, which can hold a script.
_SIGNATURES = {
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/webp": re.compile(rb"RIFF.{4}WEBP", re.DOTALL),
}


def store(tx: Transaction, image: bytes) -> str:
    """Keep an image, as yet nobody's, and return the id by which a registration claims it."""
    media_type = next((kind for kind, start in _SIGNATURES.items() if start.match(image)), None)
    if not media_type:
        raise Refusal("INVALID_PHOTO", "Send the bytes of a JPEG, PNG or WebP image as the body.")
    _keep_newest(tx, None, KEPT_UNCLAIMED - 1)
    if tx.value("SELECT total(length(image)) FROM identity_photos") + len(image) > MAX_TOTAL_BYTES:
        raise Refusal(
            "LIMIT_REACHED", f"Photos fill their {MAX_TOTAL_BYTES >> 20} MiB. Clear or prune some."
        )
    photo_id = secrets.token_hex(16)
    tx.execute(
        "INSERT INTO identity_photos (id, taken_at_ms, media_type, image) VALUES (?, ?, ?, ?)",
        photo_id,
        tx.now_ms,
        media_type,
        image,
    )
    return photo_id


def claim(tx: Transaction, photo_id: str | None, person_id: int) -> None:
    """An unknown or used id is passed over: a failing camera must not stop a registration."""
    query = "UPDATE identity_photos SET person_id = ? WHERE id = ? AND person_id IS NULL"
    if tx.execute(query, person_id, photo_id):
        _keep_newest(tx, person_id, KEPT_PER_PERSON)


def clear(tx: Transaction, person_id: int | None) -> bool:
    """Delete a person's photos or, with None, those that no registration has claimed."""
    return tx.execute("DELETE FROM identity_photos WHERE person_id IS ?", person_id) > 0


def listed(tx: Transaction, person_id: int) -> list[tuple[str, int]]:
    """Ids and times, the newest first."""
    query = "SELECT id, taken_at_ms FROM identity_photos WHERE person_id = ? ORDER BY number DESC"
    return tx.rows(query, person_id)


def read(tx: Transaction, person_id: int, photo_id: str | None) -> tuple[bytes, str]:
    """The image and its media type. Without an id, the newest."""
    query = """
        SELECT image, media_type FROM identity_photos
        WHERE person_id = ?1 AND (?2 IS NULL OR id = ?2) ORDER BY number DESC LIMIT 1
    """
    if row := tx.row(query, person_id, photo_id):
        return row
    raise Refusal("PHOTO_NOT_FOUND", "There is no such photo.")


def _keep_newest(tx: Transaction, person_id: int | None, count: int) -> None:
    tx.execute(
        """
        DELETE FROM identity_photos WHERE number IN (
            SELECT number FROM identity_photos WHERE person_id IS ?
            ORDER BY number DESC LIMIT -1 OFFSET ?
        )
        """,
        person_id,
        count,
    )
