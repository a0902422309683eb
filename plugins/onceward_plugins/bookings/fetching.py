"""Downloads a feed, within limits on size, time and redirects.

The address is a secret. httpx's client logs each one, so this uses its transport alone, and no
message here quotes an address, a header or an exception.
"""

import base64
import re
import ssl
import zlib

import anyio
import httpx

from onceward import client_tls
from onceward_plugins.bookings.events import MAX_BYTES, Unreadable, check_size

TIMEOUT_S = 30
MAX_REDIRECTS = 5

# Outlook has answered 500 to any agent that does not start as a browser's does.
_HEADERS = {
    "User-Agent": "Mozilla/5.0 (compatible; Onceward)",
    "Accept": "text/calendar, */*;q=0.5",
    "Accept-Encoding": "gzip",
}
_ADVICE = dict.fromkeys((401, 403, 404, 410), " Its address may have changed.") | {
    429: " It is being asked too often: raise `poll_s`."
}


def checked_address(written: str) -> httpx.URL:
    """The address to ask, with `webcal` as `https`. Raises ValueError, which does not quote it."""
    text = re.sub(r"(?i)\Awebcals?:", "https:", written.strip().strip("\"'<>"))
    try:
        url = httpx.URL(text)
        is_fit = url.scheme in ("https", "http") and url.host and (url.port or 0) < 65_536
    except (httpx.InvalidURL, ValueError):
        is_fit = False
    if not is_fit or re.search(r"\s", text):
        raise ValueError("give one address, starting with https://, webcal:// or http://")
    return url


async def download(address: str, timeout_s: float = TIMEOUT_S) -> bytes:
    """The feed's bytes. Raises `Unreadable`."""
    url = checked_address(address)
    try:
        with anyio.fail_after(timeout_s):
            for _ in range(MAX_REDIRECTS + 1):
                async with await _transport(url) as transport:
                    response = await transport.handle_async_request(_request(url))
                    if not response.has_redirect_location:
                        return await _body(response)
                url = _redirected(url, response.headers["location"])
    except TimeoutError:
        raise Unreadable(f"Its site did not answer in {timeout_s:g} s.") from None
    except (httpx.HTTPError, OSError, UnicodeError) as error:
        raise Unreadable(_cause(error)) from None
    raise Unreadable(f"Its site redirected more than {MAX_REDIRECTS} times.")


async def _transport(url: httpx.URL) -> httpx.AsyncHTTPTransport:
    # Loading the root certificates would hold up the loop, and plain http needs none.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if url.scheme == "https":
        tls = await anyio.to_thread.run_sync(client_tls, None)
    return httpx.AsyncHTTPTransport(verify=tls, trust_env=False)


def _request(url: httpx.URL) -> httpx.Request:
    login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    headers = _HEADERS | ({"Authorization": f"Basic {login}"} if url.userinfo else {})
    return httpx.Request("GET", url, headers=headers)


def _redirected(url: httpx.URL, location: str) -> httpx.URL:
    """A site may not send the gateway to plain http elsewhere, such as a device in the home."""
    try:
        target = checked_address(str(url.join(location)))
    except (httpx.InvalidURL, ValueError):
        raise Unreadable("Its site redirected to something that is no web address.") from None
    if target.scheme == "http" and (url.scheme, url.netloc) != ("http", target.netloc):
        raise Unreadable("Its site redirected to another address that is not https.")
    return target


async def _body(response: httpx.Response) -> bytes:
    if (status := response.status_code) != 200:
        raise Unreadable(f"Its site answered with the error {status}.{_ADVICE.get(status, '')}")
    check_size(int(response.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        check_size(len(body))
    if response.headers.get("content-encoding", "").lower() != "gzip":
        return bytes(body)
    try:
        # httpx would unpack it whatever its size.
        unpacked = zlib.decompressobj(wbits=31).decompress(body, MAX_BYTES + 1)
    except zlib.error:
        raise Unreadable("Its site sent a damaged answer.") from None
    check_size(len(unpacked))
    return unpacked


def _cause(error: BaseException) -> str:
    inner: BaseException | None = error
    while inner:
        if isinstance(inner, ssl.SSLCertVerificationError):
            return "Its site's certificate is not trusted."
        inner = inner.__cause__ or inner.__context__
    if isinstance(error, httpx.ConnectError):
        return "Its site could not be reached."
    return "Its site broke off, or did not answer as a web server does."
