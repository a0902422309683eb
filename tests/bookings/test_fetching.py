"""Downloading a feed from a real server."""

import gzip
import logging
import ssl
import time

import pytest
import trustme

from onceward_plugins.bookings.events import MAX_BYTES, Unreadable
from onceward_plugins.bookings.fetching import checked_address, download
from tests.bookings.feeds import feed
from tests.bookings.site import SECRET, booking_site, reply
from tests.support.waiting import free_port

pytestmark = pytest.mark.anyio


@pytest.fixture
def secure(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with booking_site(tls) as site:
        yield site


async def test_webcal_is_https_and_needs_a_trusted_certificate(secure, monkeypatch):
    assert await download(secure.url.replace("https", "WEBCAL")) == feed()
    assert secure.requests[0].headers["User-Agent"].startswith("Mozilla/")
    monkeypatch.delenv("SSL_CERT_FILE")
    with pytest.raises(Unreadable, match="certificate"):
        await download(secure.url)


async def test_a_login_in_the_address_goes_to_its_own_site_only(site, secure):
    site.answer = lambda request: reply(request, status=302, location=secure.url)
    secure.answer = lambda request: reply(request, gzip.compress(feed()), content_encoding="gzip")
    assert await download(site.url.replace("//", "//me:p%40ss@")) == feed()
    assert site.requests[0].headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert "Authorization" not in secure.requests[0].headers


async def test_no_redirect_leads_to_plain_http_elsewhere(site, secure):
    with booking_site() as other:
        for first in (site, secure):
            first.answer = lambda request: reply(request, status=302, location=other.url)
            with pytest.raises(Unreadable, match="not https"):
                await download(first.url)
    assert other.requests == []


def too_long(request):
    reply(request, content_length=None)
    request.wfile.write(b"x" * (MAX_BYTES + 1))


def dripping(request):
    reply(request, content_length=100)
    for _ in range(100):
        request.wfile.write(b"x")
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda r: reply(r, SECRET.encode(), 404), "404. Its address may have changed"),
        (lambda r: reply(r, status=429), "too often"),
        (lambda r: reply(r, status=302, location=r.path), "more than 5 times"),
        (lambda r: reply(r, status=302, location=f"ftp://127.0.0.1/{SECRET}"), "no web address"),
        (lambda r: reply(r, b"BEGIN", content_length=50), "broke off"),
        (lambda r: r.wfile.write(SECRET.encode() + b"\r\n\r\n"), "broke off"),
        (lambda r: reply(r, content_length=10**10), "larger than"),
        (too_long, "larger than"),
        (
            lambda r: reply(r, gzip.compress(bytes(2 * MAX_BYTES)), content_encoding="gzip"),
            "larger",
        ),
        (lambda r: reply(r, b"plain", content_encoding="gzip"), "damaged"),
        (dripping, "did not answer in 2 s"),
    ],
)
async def test_a_bad_answer_is_refused_without_a_word_of_the_address(site, caplog, answer, cause):
    caplog.set_level(logging.INFO)
    site.answer = answer
    with pytest.raises(Unreadable, match=cause) as refused:
        await download(site.url, timeout_s=2)
    assert SECRET not in f"{refused.value} {caplog.text}" and len(site.requests) <= 6


async def test_a_site_that_is_down_is_refused():
    with pytest.raises(Unreadable, match="could not be reached"):
        await download(f"http://127.0.0.1:{free_port()}/{SECRET}")


@pytest.mark.parametrize(
    "written",
    ["", f"file:///{SECRET}", f"{SECRET}.ics", "https://a/1\nhttps://a/2", "http://a:99999"],
)
def test_what_is_not_one_web_address_is_refused_and_not_repeated(written):
    with pytest.raises(ValueError, match="one address") as refused:
        checked_address(written)
    assert SECRET not in str(refused.value)
