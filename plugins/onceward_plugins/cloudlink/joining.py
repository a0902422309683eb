"""Joining an Onceward Cloud by its invitation.

The private key is stored before the Cloud hears of its public half, and the configuration changes
last. So a join that is cut short at any point can be repeated.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import msgspec

from onceward import OncewardError, Refusal, client_tls, edit_config
from onceward_plugins.cloudlink import key_files
from onceward_plugins.cloudlink.wire.enrolment import Enrolment, Invitation, JoinRequest
from onceward_plugins.cloudlink.wire.fleet import GatewayKey
from onceward_plugins.http import is_loopback

_TIMEOUT_S = 30
_MAX_ANSWER_BYTES = 1 << 20
_HANDSHAKE_RETRY_S = 5
_OF_ANOTHER_LINK = ("client_cert_file", "client_key_file", "credential_generation", "mode")


class _Failure(msgspec.Struct):
    failure_code: str
    detail: str


def join(
    config: Path,
    invitation: str,
    *,
    control: bool = False,
    offer_capabilities: Sequence[str] = (),
    replace: bool = False,
    ca_file: Path | None = None,
    login: tuple[str, Path] | None = None,
) -> Enrolment:
    """Enrol the gateway's key, and write `[plugins.cloudlink]`. It makes no grant, and blocks.

    `ca_file` is the authority of the Cloud's HTTPS certificate. `login` is a broker's user name and
    password file, for a Cloud that makes none. Raises `OncewardError`.
    """
    edit_config(config, {})  # A file that cannot be changed must not use the invitation up.
    old = key_files.read_config(config).get("plugins", {}).get("cloudlink", {})
    enrolment, table = enrol(
        config, invitation, old, control=control, replace=replace, ca_file=ca_file, login=login
    )
    table["offer_capabilities"] = list(offer_capabilities) or None
    edit_config(config, {"plugins.cloudlink": table})
    return enrolment


def enrol(
    config: Path,
    invitation: str,
    old: Mapping[str, Any],
    *,
    control: bool,
    replace: bool,
    ca_file: Path | None = None,
    login: tuple[str, Path] | None = None,
) -> tuple[Enrolment, dict[str, Any]]:
    """All of `join` but the last step. Gives the keys to set in place of the table `old`."""
    invited = Invitation.parse(invitation)
    if old and old["gateway_id"] != invited.gateway_id and not replace:
        raise Refusal(
            "LINK_CONFLICT",
            f"{config} is already linked to a Cloud, at {old['url']}. To leave that one for this, "
            "add --replace.",
        )
    path = key_files.key_path(config, old)
    seed = key_files.read_key(path) if path.exists() else key_files.new_key(path, like=config)
    key = GatewayKey.of(seed, invited.gateway_id)
    enrolment = _enrol(invited, key, ca_file)
    return enrolment, {
        "url": enrolment.broker_url,
        **_broker_files(config, enrolment, login),
        "prefix": enrolment.prefix,
        "gateway_id": enrolment.gateway_id,
        "credential_id": enrolment.credential_id,
        "key_id": key.key_id,
        "key_file": old.get("key_file", path.name),
        "session_keys": {invited.session_key_id: invited.session_key},
        "offer_keys": {invited.offer_key_id: invited.offer_key},
        "fleet": True,
        "handshake_retry_s": _HANDSHAKE_RETRY_S,
        "control": control,
        "offer_capabilities": None,
        **dict.fromkeys(_OF_ANOTHER_LINK),
    }


def _enrol(invited: Invitation, key: GatewayKey, ca_file: Path | None) -> Enrolment:
    try:
        status, body = _post(invited.url, JoinRequest(secret=invited.secret, key=key), ca_file)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        advice = "Give its authority with --ca-file" if "CERTIFICATE" in str(error) else "Check it"
        raise OncewardError(
            f"The Cloud at {invited.url} cannot be reached: {error or 'no answer'}. {advice}, and "
            "join again with the same invitation."
        ) from None
    try:
        if status != 200:
            failure = msgspec.json.decode(body, type=_Failure)
            detail = "".join(filter(str.isprintable, failure.detail[:500]))
            raise Refusal(failure.failure_code, f"The Cloud refuses: {detail}")
        enrolment = msgspec.json.decode(body, type=Enrolment)
    except ValueError:
        raise OncewardError(f"{invited.url} is not an Onceward Cloud (status {status}).") from None
    try:
        enrolment.verify(invited, key.public_key)
    except Refusal as refusal:
        detail = f"{invited.url} is not the Cloud that made the invitation. Nothing was changed."
        raise Refusal(refusal.code, detail) from None
    return enrolment


def _post(url: str, request: JoinRequest, ca_file: Path | None) -> tuple[int, bytes]:
    parts = urlsplit(url)
    is_local = is_loopback(parts.hostname or "")
    if parts.scheme != "https" and not is_local:
        detail = f"{url} is not HTTPS, so others could read the invitation. Tell its operator."
        raise Refusal("TLS_REQUIRED", detail)
    with (
        httpx.Client(verify=client_tls(ca_file), timeout=_TIMEOUT_S, trust_env=not is_local) as web,
        web.stream("POST", f"{url}/v1/enrolments", json=msgspec.to_builtins(request)) as answer,
    ):
        return answer.status_code, next(answer.iter_bytes(_MAX_ANSWER_BYTES), b"")


def _broker_files(
    config: Path, enrolment: Enrolment, login: tuple[str, Path] | None
) -> dict[str, Any]:
    """They are named for this link, so an earlier link keeps its own until it is replaced."""

    def written(suffix: str, text: str | None) -> str | None:
        name = f"broker-{enrolment.gateway_id[:8]}.{suffix}"
        if text:
            key_files.write_private(config.with_name(name), text, replace=True, like=config)
        return name if text else None

    return {
        "ca_file": written("pem", enrolment.broker_authority),
        "username": login[0] if login else enrolment.username,
        "password_file": (
            str(login[1].absolute()) if login else written("password", enrolment.password)
        ),
    }
