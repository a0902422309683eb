"""The owner's addresses, and sending to one through Apprise.

An address is a secret. Nothing that leaves this module quotes one, or anything that Apprise said.
"""

import logging
import re
from dataclasses import dataclass

import anyio
import anyio.to_thread
from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

MAX_ADDRESSES = 20
_SEND_S = 30
_COMMENT = re.compile(r"(^|\s)#.*")
_SECOND_URL = re.compile(r"[\s,;]\w+://")
_STATUS = re.compile(r"\berror=([1-5]\d\d)\b")
# Chat services call people for these even in plain text.
_MENTION = re.compile(r"(?<!\w)@(?=\w)|<(?=[@!#])")


def _keep_only_status(record: logging.LogRecord) -> bool:
    status = _STATUS.search(record.getMessage())
    record.msg, record.args, record.exc_info = status and status[0], None, None
    return bool(status)


# Apprise logs addresses, even as errors, and so do the libraries that it sends with.
logging.getLogger("apprise").addFilter(_keep_only_status)
logging.getLogger("apprise").propagate = False
for _library in ("urllib3", "oauthlib", "requests_oauthlib"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Message:
    """One notice as it is sent. Apprise escapes it for a service that takes Markdown or HTML."""

    title: str
    text: str
    link: str = ""


class Address:
    """One Apprise URL. Its `label`, such as `address 2 (ntfy)`, is all that may be shown."""

    def __init__(self, number: int, url: str) -> None:
        self.url = url
        asset = AppriseAsset(app_id="Onceward", app_desc="Onceward", async_mode=False)
        self._apprise = Apprise(asset=asset)
        try:
            service = Apprise.instantiate(url, asset=asset)
        except Exception:
            service = None
        if service is None:
            raise ValueError(
                f"address {number} is not a URL that Apprise can use. Write it like ntfys://TOPIC, "
                "and see that nothing is missing from it"
            )
        self._apprise.add(service)
        self.label = f"address {number} ({service.service_name})"
        # A limiter of its own, so that a slow service takes no thread from the gateway.
        self._one_at_a_time: anyio.CapacityLimiter | None = None

    async def send(self, message: Message) -> str | None:
        """Try once. Returns None if the service took it, and otherwise why not."""
        self._one_at_a_time = self._one_at_a_time or anyio.CapacityLimiter(1)
        with anyio.move_on_after(_SEND_S):
            return await anyio.to_thread.run_sync(
                self._send, message, abandon_on_cancel=True, limiter=self._one_at_a_time
            )
        return f"It did not answer within {_SEND_S} s."

    def _send(self, message: Message) -> str | None:
        said: list[str] = []
        body = f"{_inert(message.text)}\n{message.link}".strip()
        try:
            if self._apprise.notify(
                body,
                _inert(message.title),
                NotifyType.INFO,
                NotifyFormat.TEXT,
                log_callback=lambda entry, _: said.append(entry.message),
            ):
                return None
        except Exception as error:
            return f"Apprise failed with {type(error).__name__}."
        if status := _STATUS.search(" ".join(said)):
            return f"It answered with the status {status[1]}."
        return "It could not be reached, or it refused."


def read_addresses(text: str) -> list[Address]:
    """The addresses in a file's text. Raises ValueError, which names one only by its number."""
    lines = (_COMMENT.sub("", line).strip().strip("\"'") for line in text.splitlines())
    urls = list(filter(None, lines))
    if not 1 <= len(urls) <= MAX_ADDRESSES:
        raise ValueError(f"give 1 to {MAX_ADDRESSES} Apprise URLs, one a line")
    found: dict[str, Address] = {}
    for number, url in enumerate(urls, 1):
        if _SECOND_URL.search(url):
            raise ValueError(f"address {number} shares its line. Give each URL a line of its own")
        if not url.isprintable():
            raise ValueError(f"address {number} holds an invisible character. Type it again")
        found.setdefault(url, Address(number, url))
    return list(found.values())


def _inert(text: str) -> str:
    """One line, so that no name can pass for the link below it, and with no live mention."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return _MENTION.sub("\\g<0>\u200b", line)
