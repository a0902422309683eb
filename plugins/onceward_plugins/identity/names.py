"""Tidies people's names, and compares them.

Two spellings that look alike are one name, whatever their case, spacing or Unicode form.
"""

import unicodedata

from onceward import Refusal

MAX_LENGTH = 100
_APOSTROPHES = str.maketrans("\u2018\u2019\u02bc", "'''")
# Joiners shape Persian, Indic scripts and emoji. Other invisible characters can disguise a name.
_JOINERS = "\u200c\u200d"


def tidied(written: str) -> str:
    """A name as it is stored and spoken. Empty if nothing visible was written."""
    visible = "".join(c for c in written if c in _JOINERS or unicodedata.category(c) != "Cf")
    name = unicodedata.normalize("NFC", " ".join(visible.split()))
    if len(name) > MAX_LENGTH:
        raise Refusal("INVALID_NAME", f"A name has at most {MAX_LENGTH} characters.")
    if any(unicodedata.category(c) in ("Cc", "Cs") for c in name):
        raise Refusal("INVALID_NAME", "A name cannot hold control characters.")
    return name if key(name) else ""


def required(written: str) -> str:
    """A tidied name. Refuses a blank one."""
    if name := tidied(written):
        return name
    raise Refusal("INVALID_NAME", "Give a name.")


def key(written: str) -> str:
    """What is compared. Accents count: Zoe and Zoë may be two people."""
    visible = "".join(c for c in written if unicodedata.category(c) != "Cf")
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", visible).casefold())
    return " ".join(unicodedata.normalize("NFKC", folded).translate(_APOSTROPHES).split())
