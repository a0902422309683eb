"""What `doctor` says about how the settings expose the gateway.

It reads the settings and the certificate, and never uses the network.
"""

from collections.abc import Iterator

from onceward import Finding, certificate_findings
from onceward_plugins.http.mounts import Portal
from onceward_plugins.http.settings import HttpSettings, address, is_loopback

_SHORT_TOKEN = 20


def findings(settings: HttpSettings, portals: list[Portal]) -> Iterator[Finding]:
    """Warn of a short admin token, an expiring certificate, and secrets sent unencrypted."""
    if len(settings.admin_token_file.text) < _SHORT_TOKEN:
        yield Finding(
            "warning",
            "http",
            "The admin token is short enough to be guessed.",
            "Replace it with the output of `openssl rand -hex 32`, then run `onceward reload`.",
        )
    if path := settings.cert_file:
        yield from certificate_findings(path, "http", f"The certificate {path}")
    protected = settings.cert_file or settings.trusted_proxies
    for key, secrets in (("listen", "Tokens"), ("guest_listen", "Guests' links")):
        if (written := getattr(settings, key)) is None:
            continue
        is_closed = any(each.is_closed(guest=key != "listen") for each in portals)
        if protected or is_closed or is_loopback(address(key, written)[0]):
            yield Finding("ok", "http", f"Set to listen on {written}.")
        elif known := [url for each in portals if (url := each.address(guest=key != "listen"))]:
            # A certificate would also shut the portal out, which speaks plain HTTP.
            yield Finding(
                "warning",
                "http",
                f"{secrets} sent to {known[0]} cross your home network unencrypted.",
                "Before you open that port to the internet, put an HTTPS proxy in front of it, "
                "and name the proxy in trusted_proxies.",
            )
        else:
            yield Finding(
                "warning",
                "http",
                f"{secrets} sent to {written} cross the network unencrypted.",
                "Set cert_file and key_file, or name your HTTPS proxy in trusted_proxies.",
            )
