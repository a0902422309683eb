"""A booking site on loopback, and a household that follows it."""

import re
import threading
from contextlib import asynccontextmanager, contextmanager
from datetime import datetime, timedelta
from html import unescape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.bookings.feeds import PARIS, feed
from tests.passes.household import LAMP, LOCK, Household
from tests.support.waiting import until

SECRET = "s3cr3tf33dk3y"


class Site:
    """It sends `answer`: a body, or a function that is given the request's handler."""

    def __init__(self, port, scheme):
        self.origin = f"{scheme}://127.0.0.1:{port}"
        self.url = f"{self.origin}/ical/{SECRET}.ics?s={SECRET}"
        self.answer = feed()
        self.requests = []


def reply(request, body=b"", status=200, **headers):
    request.send_response(status)
    for name, value in {"content_length": len(body), **headers}.items():
        if value is not None:
            request.send_header(name.replace("_", "-"), str(value))
    request.end_headers()
    request.wfile.write(body)


@contextmanager
def booking_site(tls=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            answer = site.answer
            site.requests.append(self)
            answer(self) if callable(answer) else reply(self, answer)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # The gateway hangs up on some answers.
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        site = Site(server.server_port, "https" if tls else "http")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            server.shutdown()


class Let(Household):
    """A household with the calendar `flat`. Days are counted from the day that it was made."""

    def __init__(self, folder, home, site):
        super().__init__(folder, home)
        self.feed, self.today = site, datetime.now(PARIS).date()
        (folder / "flat.url").write_text(site.url)
        self.go_to(0, 23.5)  # Ahead of the real clock, so that it only ever moves on.
        self.follow()

    def follow(self, more="", targets=(LAMP,), poll_s=3600, name="flat", **household):
        table = (
            f'[plugins.bookings.calendars.{name}]\nurl_file = "flat.url"\npoll_s = {poll_s}\n'
            f'targets = {list(targets)}\nlocks = ["{LOCK}"]\n{more}\n'
        )
        self.configure(extra=table, **household)

    @asynccontextmanager
    async def running(self):
        """Once the start's own reading is made, which would else count among a test's."""
        before = len(self.feed.requests)
        async with super().running():
            if '"flat.url"' in self.config.read_text():
                await until(lambda: len(self.feed.requests) > before)
            yield self

    def day(self, number):
        return str(self.today + timedelta(days=number))

    def ms(self, day, hour):
        moment = datetime.fromisoformat(self.day(day)) + timedelta(hours=hour)
        return round(moment.replace(tzinfo=PARIS).timestamp() * 1000)

    def go_to(self, day, hour):
        self.offset_ms += self.ms(day, hour) - self.now_ms()

    async def shows(self, answer, times=1, name="flat"):
        """Have the site send this, and the gateway read it so many times."""
        self.feed.answer = answer
        for _ in range(times):
            assert (await self.admin.post("/bookings/read", data={"name": name})).is_redirect

    async def passes(self, *states):
        """The oldest first."""
        found = reversed((await self.admin.get("/v1/passes")).json()["passes"])
        return [each for each in found if not states or each["state"] in states]

    async def windows(self):
        return [
            (p["starts_at_ms"], p["ends_at_ms"]) for p in await self.passes("upcoming", "active")
        ]

    async def page(self, path="/bookings"):
        answer = await self.admin.get(path)
        assert answer.status_code == 200, answer.text
        return answer.text

    async def tap(self, label, **more):
        """Send the form of the first button on the Bookings page that starts with this label."""
        for action, form in re.findall(
            r'<form [^>]*action="(.*?)"(.*?)</form>', await self.page(), re.S
        ):
            if button := re.search(rf"<button([^>]*)>{label}", form):
                fields = dict(re.findall(r'name="(\w+)" value="(.*?)"', form.split("<button")[0]))
                fields |= dict(re.findall(r'name="(calendar|id)" value="(.*?)"', form))
                fields |= dict(re.findall(r'name="(\w+)" value="(.*?)"', button[1]))
                own = re.search('formaction="(.*?)"', button[1])
                answer = await self.admin.post(own[1] if own else action, data=fields | more)
                assert answer.status_code < 400, answer.text
                return answer
        raise AssertionError(f"no button {label}")

    async def message(self):
        return unescape(
            re.search('id="message">(.*?)</p>', (await self.tap("Message")).text, re.S)[1]
        )

    async def about_calendars(self):
        return [each for each in await self.host.findings() if each.subject.startswith("Calendar ")]
