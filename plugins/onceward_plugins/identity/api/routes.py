"""What the identity routes share: roles, field types, and the shapes of people and refusals."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from onceward import Refusal
from onceward_plugins.http import HttpError, Role, Web
from onceward_plugins.identity import times
from onceward_plugins.identity.household import Household
from onceward_plugins.identity.people import Person

ADMIN: tuple[Role, ...] = ("admin",)
PANEL: tuple[Role, ...] = ("admin", "kiosk")
"""Anyone can walk up to a wall panel, so these routes delete, grant and recall nothing."""

Id = Annotated[int, Meta(ge=0, le=2**53)]
WrittenId = Id | Annotated[str, Meta(pattern=r"\A[0-9]{1,15}\Z")]
"""In a body. A template or a form field puts it in quotes."""
Short = Annotated[str, Meta(max_length=255)]
Note = Annotated[str, Meta(max_length=2_000)]
Limit = Annotated[int, Meta(ge=1, le=10_000)]


class Input(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The base of every body and query. An unknown field is refused."""


class Done(Struct, frozen=True, kw_only=True):
    """The base of the answers that carry `ok: true`."""

    ok: bool = True


class Failure(Struct, frozen=True, kw_only=True):
    """`reason` and `message` are `failure_code` and `detail`, as voice clients read them."""

    ok: bool = False
    reason: str
    message: str
    failure_code: str
    detail: str


class Named(Struct, frozen=True, kw_only=True):
    """The fields that say who a person is."""

    id: int
    name: str
    nickname: str | None
    speak_name: str
    """Always the real name. People use a nickname; an assistant does not."""


def named(person: Person) -> dict[str, Any]:
    """The fields of `Named` for this person."""
    name = person.name
    return {"id": person.id, "name": name, "nickname": person.nickname, "speak_name": name}


def about(person: Person) -> dict[str, Any]:
    """The fields that name a person inside a record of something else."""
    return {"person_id": person.id, "name": person.name, "speak_name": person.name}


def explained(refusal: Refusal) -> dict[str, Any]:
    """The fields of `Failure` for this refusal."""
    code, detail = refusal.code, refusal.detail
    return {"reason": code.lower(), "message": detail, "failure_code": code, "detail": detail}


def _failure(error: HttpError) -> Failure:
    return Failure(**explained(error))


class Routes:
    """The base of each group of routes. Its `register` adds them."""

    def __init__(self, web: Web, home: Household) -> None:
        self.web = web
        self.home = home
        self.host = home.host

    def register(self) -> None:
        raise NotImplementedError

    def add(
        self,
        method: Literal["GET", "POST", "DELETE"],
        path: str,
        handler: Callable[..., Awaitable[Any]],
        roles: tuple[Role, ...],
        error: Callable[[HttpError], Failure] = _failure,
        **options: Any,
    ) -> None:
        self.web.add_route(
            method,
            f"/identity{path}",
            handler,
            roles=roles,
            error=error,
            origins=lambda: self.home.settings.cors_origins,
            **options,
        )

    def time(self, at_ms: int) -> str:
        return times.shown(at_ms, self.host.time_zone)

    def maybe_time(self, at_ms: int | None) -> str | None:
        return None if at_ms is None else self.time(at_ms)

    def time_ms(self, field: str, written: str | float | None) -> int | None:
        return times.parse_optional(field, written, self.host.time_zone)
