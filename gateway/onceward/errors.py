"""Errors, split by whose fault they are. No message ever holds a secret."""

import re

TO_CONFIRM = "confirm the restore on the console's overview, or with `onceward confirm`"
"""How each message names the way out of a suspension. Not every owner has a terminal."""


class OncewardError(Exception):
    """A failure whose message tells the owner what to do. Commands print it without a traceback."""


class ConfigError(OncewardError):
    """The owner's configuration cannot be used."""


class Refusal(OncewardError):
    """A request will not be carried out. `code` is for programs and `detail` for people."""

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(detail)
        self.code = checked_code(code)
        self.detail = detail


class StorageError(Refusal):
    """The database took none of a write."""

    def __init__(self, cause: object) -> None:
        super().__init__(
            "STORAGE_FAILED",
            f"The data folder cannot be written ({cause}). Check the disk and its free space, "
            "with the check-up under Settings or `onceward doctor`.",
        )
        self.cause = str(cause)


class PluginMistake(ValueError):
    """A plugin misused the gateway or another plugin.

    If this stops the plugin from loading or starting, the message is shown: keep secrets out of it.
    """


def checked_code(code: str) -> str:
    """The code, or ValueError if it is not in the form of a failure code."""
    if not re.fullmatch(r"[A-Z][A-Z0-9_]{0,127}", code):
        raise ValueError("a failure code is at most 128 upper-case letters, digits and underscores")
    return code
