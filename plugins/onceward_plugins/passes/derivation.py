"""Makes a pass's id, link secret and door code.

The link and the code are derived from the gateway's key and random values, and never stored.
"""

import base64
import hmac
from collections.abc import Callable
from itertools import pairwise
from secrets import token_hex

Digest = Callable[[object], bytes]

_ID_LENGTH = 16


def new_id() -> str:
    return token_hex(_ID_LENGTH // 2)


def link_secret(digest: Digest, pass_id: str) -> str:
    """Only letters and digits, since chat apps drop punctuation from the end of a link."""
    return pass_id + base64.b32encode(digest(["link", pass_id])[:20]).decode().lower()


def pass_of(digest: Digest, secret: str) -> str | None:
    """The id of the pass that this secret was made for."""
    pass_id = secret[:_ID_LENGTH]
    genuine = secret.isascii() and hmac.compare_digest(secret, link_secret(digest, pass_id))
    return pass_id if genuine else None


def door_code(digest: Digest, pass_id: str, length: int, salt: str = "") -> str:
    """The digits for the keypad. The same key, pass and salt always give the same ones."""
    source = ["code", pass_id, salt] if salt else ["code", pass_id]
    return str(int.from_bytes(digest(source)) % 10**length).zfill(length)


def is_obvious(code: str) -> bool:
    """Whether it is among the first that anyone tries, like 1111, 1212 or 4321."""
    steps = {(int(second) - int(first)) % 10 for first, second in pairwise(code)}
    return len(set(code)) <= 2 or steps in ({1}, {9})
