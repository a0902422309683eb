"""A booking site for the demo: one iCalendar feed on a loopback port, with two stays to come."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

import anyio

from onceward_conformance.home.server import Request, Response, Server, Socket

# Days from today to each arrival and departure.
_STAYS = ((4, 7), (12, 14))


@asynccontextmanager
async def booking_site() -> AsyncIterator[str]:
    """Yields the feed's address."""
    feed = Response(200, _feed().encode(), "text/calendar")

    async def answer(_: Request) -> Response:
        return feed

    async def hang_up(socket: Socket) -> None:
        socket.close()

    server = Server(answer, hang_up)
    try:
        yield f"http://127.0.0.1:{await server.start(0, None)}/flat.ics"
    finally:
        with anyio.CancelScope(shield=True):
            await server.stop()


def _feed() -> str:
    today = datetime.now(UTC)
    lines = ["BEGIN:VCALENDAR", "VERSION:2.0", "PRODID:-//Onceward//Demo//EN"]
    for arrival, departure in _STAYS:
        lines += [
            "BEGIN:VEVENT",
            f"UID:stay-{arrival}",
            f"DTSTART;VALUE=DATE:{today + timedelta(arrival):%Y%m%d}",
            f"DTEND;VALUE=DATE:{today + timedelta(departure):%Y%m%d}",
            "SUMMARY:Reserved",
            "END:VEVENT",
        ]
    return "\r\n".join([*lines, "END:VCALENDAR", ""])
