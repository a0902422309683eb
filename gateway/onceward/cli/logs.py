"""Logs for a terminal or a collector. Libraries stay quiet: their debug lines hold secrets."""

import json
import logging
from datetime import UTC, datetime


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(
            {
                "time": datetime.fromtimestamp(record.created, UTC).isoformat("T", "milliseconds"),
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": record.getMessage(),
            }
        )


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Further lines are indented, so that no text from outside can pass for an entry.
        lines = ("".join(filter(str.isprintable, line)) for line in record.getMessage().split("\n"))
        when = self.formatTime(record, "%Y-%m-%d %H:%M:%S")
        return f"{when} {record.levelname:<7} " + "\n    ".join(lines)


def start_logging(level: str, style: str) -> None:
    """Log to standard error as `onceward run` does, in the style `text` or `json`."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Json() if style == "json" else _Text())
    handler.addFilter(
        lambda record: record.name.startswith("onceward") or record.levelno >= logging.ERROR
    )
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    for package in ("onceward", "onceward_adapters", "onceward_plugins"):
        logging.getLogger(package).setLevel(level.upper())
