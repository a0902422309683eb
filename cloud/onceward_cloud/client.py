"""A typed client for a Cloud's API. It never sends a request a second time by itself."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar
from urllib.parse import quote

import httpx
import msgspec

from onceward import OncewardError, Refusal, client_tls
from onceward_cloud import model
from onceward_cloud.model import Entry, Gateway, Invited, Job, Operator, Target
from onceward_plugins.http import is_loopback
from onceward_plugins.http.errors import Failure

T = TypeVar("T")

_TIMEOUT_S = 90


class Client:
    """Use it as `with Client(url, token) as cloud`. Its methods are `Cloud`'s, but they block.

    Each raises `Refusal` if the Cloud refuses, and `OncewardError` if no answer comes. After that,
    a job may have been sent: ask again with the same job id.
    """

    def __init__(self, url: str, token: str, *, ca_file: Path | None = None) -> None:
        self._web = httpx.Client(
            base_url=url.rstrip("/") + "/v1/",
            headers={"authorization": f"Bearer {token.strip()}"},
            verify=client_tls(ca_file),
            timeout=_TIMEOUT_S,
            trust_env=not is_loopback(httpx.URL(url).host),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close its connections."""
        self._web.close()

    def gateways(self, *, after: str = "", limit: int = 10_000) -> list[Gateway]:
        """The fleet by name, from the name `after` on."""
        return self._call("GET", ["gateways"], model.Gateways, after=after, limit=limit).gateways

    def gateway(self, name: str) -> Gateway:
        """One gateway."""
        return self._call("GET", ["gateways", name], Gateway)

    def targets(self, name: str) -> list[Target]:
        """What a gateway exposes, with the last states that it reported."""
        return self._call("GET", ["gateways", name, "targets"], model.Targets).targets

    def send(
        self,
        name: str,
        job_id: str,
        capability: str,
        target: str,
        arguments: Mapping[str, Any] | None = None,
        *,
        expires_at_ms: int | None = None,
    ) -> Job:
        """Offer a job to a gateway, and wait for its receipt. A repeat gets the stored one."""
        asked = {"job_id": job_id, "capability": capability, "target": target}
        more = {"arguments": dict(arguments or {}), "expires_at_ms": expires_at_ms}
        return self._call("POST", ["gateways", name, "jobs"], Job, **asked, **more)

    def job(self, name: str, job_id: str) -> Job:
        """One of your own jobs, as it stands. Nothing is sent."""
        return self._call("GET", ["gateways", name, "jobs", job_id], Job)

    def jobs(self, name: str, *, before: int | None = None, limit: int = 100) -> list[Job]:
        """Everybody's jobs at a gateway, newest first."""
        path = ["gateways", name, "jobs"]
        return self._call("GET", path, model.Jobs, before=before, limit=limit).jobs

    def record(
        self, *, gateway: str | None = None, before: int | None = None, limit: int = 100
    ) -> list[Entry]:
        """Who did what, newest first."""
        query = {"gateway": gateway, "before": before, "limit": limit}
        return self._call("GET", ["record"], model.Entries, **query).entries

    def invite(self, name: str, *, valid_s: int = 86_400, replace: bool = False) -> Invited:
        """Invite one gateway. With `replace`, it takes the place of the one that has this name."""
        asked = {"name": name, "valid_s": valid_s, "replace": replace}
        return self._call("POST", ["invitations"], Invited, **asked)

    def remove(self, name: str) -> None:
        """Remove a gateway, or take its invitation back."""
        self._call("DELETE", ["gateways", name], type(None))

    def trust(self, name: str) -> None:
        """Send offers again to a gateway that was cloned."""
        self._call("POST", ["gateways", name, "trust"], type(None))

    def rotate_key(self) -> int:
        """Make a new offer key, and return its number."""
        return self._call("POST", ["key-rotations"], model.Rotation).offer_key

    def create_token(
        self, name: str, *, read_only: bool = False, gateways: Sequence[str] | None = None
    ) -> str:
        """Make an operator, and return the only copy of their token."""
        asked = {"name": name, "read_only": read_only, "gateways": gateways}
        return self._call("POST", ["tokens"], model.Token, **asked).token

    def tokens(self) -> list[Operator]:
        """The operators who have a token."""
        return self._call("GET", ["tokens"], model.Operators).tokens

    def revoke_token(self, name: str) -> None:
        """End an operator's token."""
        self._call("DELETE", ["tokens", name], type(None))

    def _call(self, method: str, path: list[str], answer: type[T], /, **given: Any) -> T:
        # Dots are escaped too, or a job id of `..` would name another route.
        url = "/".join(quote(part, safe="").replace(".", "%2E") for part in path)
        given = {name: value for name, value in given.items() if value is not None}
        try:
            if method == "POST":
                response = self._web.post(url, json=given)
            else:
                response = self._web.request(method, url, params=given)
            if response.is_success:
                return msgspec.json.decode(response.content or b"null", type=answer)
            failure = msgspec.json.decode(response.content, type=Failure)
        except (httpx.HTTPError, msgspec.DecodeError) as error:
            raise OncewardError(f"No Cloud answers at {self._web.base_url}: {error}") from None
        raise Refusal(failure.failure_code, failure.detail)
