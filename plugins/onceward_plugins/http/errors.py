"""Refusals as HTTP answers.

Every refusal has a status that says whose fault it was.
"""

from msgspec import Struct

from onceward import Refusal

_PASSING = (
    "CLOCK_IN_DOUBT",
    "PROVIDER_TIMEOUT",
    "PROVIDER_UNAVAILABLE",
    "QUEUE_FULL",
    "SHUTTING_DOWN",
    "STORAGE_FAILED",
)


class HttpError(Refusal):
    """A refusal with a status of its own choosing."""

    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.status = status


class Failure(Struct, frozen=True):
    """Why a request was turned away."""

    failure_code: str
    detail: str


def failure(error: HttpError) -> Failure:
    """The usual body of an error."""
    return Failure(error.code, error.detail)


def invalid(detail: str) -> HttpError:
    """A 400: the request cannot be understood."""
    return HttpError(400, "INVALID_REQUEST", detail)


def not_found() -> HttpError:
    """A 404 that does not say why."""
    return HttpError(404, "NOT_FOUND", "There is nothing at this address.")


def with_status(refusal: Refusal) -> HttpError:
    """Any refusal as an `HttpError`, with the status that its code implies."""
    if isinstance(refusal, HttpError):
        return refusal
    code, status = refusal.code, 422
    if code in _PASSING:
        status = 503
    elif code == "RATE_LIMITED":
        status = 429
    elif code.endswith("NOT_FOUND"):
        status = 404
    elif code.endswith("_CONFLICT") or code == "CONSENT_CLOSED":
        status = 409
    elif code.startswith("INVALID_"):
        status = 400
    return HttpError(status, code, refusal.detail)
