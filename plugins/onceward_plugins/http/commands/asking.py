"""Asking the http plugin from a command, with advice for a gateway that lacks it."""

from pathlib import Path
from typing import Any, TypeVar

import onceward

T = TypeVar("T")


def ask_http(config: Path, control: str, answer: type[T], /, **query: Any) -> T:
    """Like `onceward.ask`, but a missing control is blamed on a missing `[plugins.http]`."""
    try:
        return onceward.ask(config, control, answer, **query)
    except onceward.Refusal as refusal:
        if refusal.code == "NOT_SUPPORTED":
            raise onceward.ConfigError(
                f"{config}: this command needs [plugins.http]. Add it, and restart the gateway."
            ) from None
        raise
