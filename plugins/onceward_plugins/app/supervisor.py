"""What the Supervisor tells an app: its options, its ports and the home's broker.

It is asked only at the address that the app's image names, and only what needs no privilege.
"""

from pathlib import Path
from typing import Annotated, Generic, TypeVar

import httpx
import msgspec
from msgspec import Meta, Struct

from onceward import OncewardError

T = TypeVar("T")

_ANSWER_S = 30
_PIN = r"\A[A-Za-z0-9][A-Za-z0-9._-]*==[A-Za-z0-9][A-Za-z0-9.!+_-]*\Z"


class Options(Struct, frozen=True):
    """The app's Configuration tab."""

    extra_plugins: tuple[Annotated[str, Meta(pattern=_PIN)], ...] = ()
    trusted_proxies: tuple[str, ...] = ()
    log_level: str = "info"


class Broker(Struct, frozen=True):
    """The MQTT service that another app provides."""

    host: str
    port: int
    ssl: bool = False
    username: str | None = None
    password: str | None = None


class _Info(Struct, frozen=True):
    network: dict[str, int | None] | None = None


class _Answer(Struct, Generic[T], frozen=True):
    data: T


def read_options(path: Path) -> Options:
    """The options that the Supervisor has written for this start."""
    try:
        return msgspec.json.decode(path.read_bytes(), type=Options)
    except msgspec.DecodeError as error:
        raise OncewardError(f"The app's Configuration tab has a mistake: {error}") from None


class Supervisor(Struct, frozen=True):
    """The Supervisor's API, with this start's token."""

    url: str
    token: str

    def ports(self) -> dict[str, int | None]:
        """The machine's port for each of the container's, such as `8471/tcp`; None if closed."""
        return _decoded(self._get("/addons/self/info"), _Answer[_Info]).network or {}

    def broker(self) -> Broker | None:
        """The home's broker, unless no app provides one."""
        answer = self._get("/services/mqtt")
        return None if answer.status_code == 400 else _decoded(answer, _Answer[Broker])

    def _get(self, path: str) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            return httpx.get(self.url + path, headers=headers, timeout=_ANSWER_S, trust_env=False)
        except httpx.HTTPError:
            raise OncewardError(f"The Supervisor does not answer at {self.url}.") from None


def _decoded(answer: httpx.Response, shape: type[_Answer[T]]) -> T:
    try:
        return msgspec.json.decode(answer.raise_for_status().content, type=shape).data
    except (httpx.HTTPStatusError, msgspec.DecodeError):
        problem = f"answered {answer.url.path} with {answer.status_code}, and not as expected"
        raise OncewardError(f"The Supervisor {problem}. Restart the app.") from None
