"""Writing CSV for a spreadsheet. Text stays text: no cell can become a formula."""

import csv
from collections.abc import Iterable, Sequence
from typing import TextIO


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """Write rows to a file opened with `newline=""`. None is an empty cell."""
    # Quoting every cell keeps it whole where a spreadsheet splits on semicolons instead.
    csv.writer(file, quoting=csv.QUOTE_ALL).writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> str:
    text = "" if value is None else str(value)
    return "'" + text if text[:1].isspace() or text.startswith(("=", "+", "-", "@")) else text
