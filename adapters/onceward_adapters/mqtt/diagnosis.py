"""What the doctor can learn of a broker without publishing anything."""

from collections.abc import Iterator
from ipaddress import ip_address

from onceward import Finding, certificate_findings
from onceward_adapters.mqtt.connecting import connect
from onceward_adapters.mqtt.errors import BrokerError
from onceward_adapters.mqtt.login import BrokerSettings, address


async def probe(settings: BrokerSettings, subject: str) -> list[Finding]:
    """Log in under a client id of its own, so that a running connection is left alone."""
    found = list(_own_findings(settings, subject))
    try:
        async with connect(settings) as connection:
            found.append(Finding("ok", subject, f"{settings.url} accepts the login."))
            if der := connection._client.certificate():
                found += certificate_findings(der, subject, "The broker's certificate")
    except BrokerError as error:
        cause, _, advice = str(error).rpartition(". ")
        found.append(Finding("error", subject, f"{cause}." if cause else advice, advice))
    return found


def _own_findings(settings: BrokerSettings, subject: str) -> Iterator[Finding]:
    host, _, secure = address(settings.url)
    if not secure and not _is_local(host):
        detail = f"Anyone on the path to {host} can read and forge its messages and the login."
        yield Finding("warning", subject, detail, "Turn on TLS there, and use mqtts://.")
    if path := settings.client_cert_file:
        yield from certificate_findings(path, subject, f"The certificate {path}")


def _is_local(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
