"""What an event's title says: whether it is a booking, and whose.

Words that any booking could carry are never a name, since a name can keep a code with its guest.
"""

import re
import unicodedata
from collections.abc import Iterable

_BOOKED = (
    "reserved|reservation|booked|booking|reservee?|reserviert|reservierung|gebucht|buchung|belegt"
    "|reservad[oa]|reserva|prenotat[oa]|prenotazione|riservat[oa]|gereserveerd|geboekt|reserveret"
    "|reservert|reserverad|bokad|varattu|zarezerwowan[eoy]|rezerwacja"
)
_BLOCKED = (
    "not available|unavailable|blocked|closed|maintenance|indisponible|non disponible|bloquee?"
    "|^fermee?$|nicht verfugbar|blockiert|gesperrt|geschlossen|no disponible|bloquead[oa]|cerrado"
    "|indisponivel|non disponibile|bloccat[oa]|chiuso|niet beschikbaar|geblokkeerd"
)
_HELD = "tentative|provisional|pending|inquiry|enquiry|on hold|provisoire|vorlaufig|provvisori[oa]"
_CANCELLED = "cancell?ed|annulee?|storniert|abgesagt|cancelad[oa]|annullat[oa]|geannuleerd"
_MARKER = "check ?in|check ?out|arrival|departure|anreise|abreise|arrivee|depart"
_ANYONE = (
    "airbnb|vrbo|homeaway|abritel|fewo|direkt|expedia|com|by|hostaway|guesty|lodgify|smoobu|direct"
    "|guests?|stay|busy|occupied|rented|rental|private|confirmed|new|event|no title|unknown|for"
    "|fermee?"
)

_STARTS_BOOKED = re.compile(rf"(?:{_BOOKED})\b")
_IS_BLOCKED = re.compile(rf"\b(?:{_BLOCKED})\b|^(?:(?:owner )?block|owner(?: stay)?|free)$")
# Without its accent this is a farm, which many a French house is named after.
_IS_FERME = re.compile(r"\bfermée?\b", re.IGNORECASE)
_IS_HELD = re.compile(rf"\b(?:{_HELD})\b|^hold\b")
_IS_CANCELLED = re.compile(rf"\b(?:{_CANCELLED})\b")
_IS_MARKER = re.compile(rf"(?:{_MARKER})\b")
_COMMON = re.compile(rf"\b(?:{_BOOKED}|{_BLOCKED}|{_HELD}|{_CANCELLED}|{_ANYONE})\b")
_PARTS = re.compile(r" [-\u2013\u2014|] |[:()\[\]]")


def words(text: str) -> str:
    """Only its words, in lower case and without accents."""
    bare = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(re.findall(r"\w+", "".join(bare).casefold()))


def has_any(title: str, phrases: Iterable[str]) -> bool:
    """Whether one of these phrases is in the title, as whole words."""
    return any(f" {words(phrase)} " in f" {words(title)} " for phrase in phrases)


def says_booked(title: str) -> bool:
    """Whether it starts with a word such as `Reserved`."""
    return bool(_STARTS_BOOKED.match(words(title)))


def says_blocked(title: str) -> bool:
    """Whether it has a word such as `Blocked`. Booking.com's guests have too."""
    return bool(_IS_BLOCKED.search(words(title)) or _IS_FERME.search(title))


def is_booking_com(title: str) -> bool:
    """Whether it is `CLOSED - Not available` or, as in that site's older feeds, `CLOSED - NAME`."""
    return title.startswith("CLOSED - ") or words(title) == "closed not available"


def says_held(title: str) -> bool:
    """Whether it has a word such as `Tentative`."""
    return bool(_IS_HELD.search(words(title)))


def says_cancelled(title: str) -> bool:
    """Whether it has a word such as `Cancelled`."""
    return bool(_IS_CANCELLED.search(words(title)))


def is_marker(title: str) -> bool:
    """Whether it starts with a word such as `Check-in`."""
    return bool(_IS_MARKER.match(words(title)))


def name_in(title: str) -> str:
    """The guest's name, as in `Reserved - NAME` or `NAME (Airbnb) - by Hostaway`, or nothing."""
    return " ".join(part.strip() for part in _PARTS.split(title) if own_words(part))


def own_words(name: str, common: Iterable[str] = ()) -> frozenset[str]:
    """The words that could tell one guest from another. `common` are phrases that cannot."""
    return frozenset(_COMMON.sub("", words(name)).split()) - set(words(" ".join(common)).split())
