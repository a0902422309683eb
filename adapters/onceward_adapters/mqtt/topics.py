"""Which topics may be written.

A publish never configures anything, nor stands in for a grant.
"""

import re

from onceward_adapters.discovery import has_discovery_shape

MAX_TOPIC_CHARS = 512

_DISCOVERY = re.compile(
    r"homeassistant/(status|(.+/)?config)|(tasmota/discovery|esphome/discover)(/.*)?"
)


def unfit(topic: str) -> str | None:
    """Why this is not one exact, ordinary topic."""
    if not 0 < len(topic) <= MAX_TOPIC_CHARS:
        return f"a topic has 1 to {MAX_TOPIC_CHARS} characters"
    if topic.startswith("$") or "+" in topic or "#" in topic or not topic.isprintable():
        return "a topic has no +, #, no-break space or control character, and no leading $"
    # A broker cannot say which prefix Home Assistant uses.
    if _DISCOVERY.fullmatch(topic) or has_discovery_shape(topic):
        return "that topic belongs to Home Assistant's discovery"
    return None


def within(topic: str, branch: str) -> bool:
    """Case is ignored, as Tasmota ignores it in a command."""
    return f"{topic}/".casefold().startswith(f"{branch}/".casefold())
