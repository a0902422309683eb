"""What every command shares, a plugin's included."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import click

config_option = click.option(
    "-c",
    "--config",
    type=click.Path(path_type=Path),
    default="gateway.toml",
    envvar="ONCEWARD_CONFIG",
    show_default=True,
    metavar="FILE",
    help="The configuration file.",
)
config_option.__doc__ = "Give a command `-c FILE`, as its parameter `config`."
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
json_option.__doc__ = "Give a command `--json`, as its parameter `as_json`."
file_argument = click.argument("file", type=click.Path(path_type=Path))


def data_folder(config: Path) -> Path:
    from onceward.config import file

    return file.data_folder(*file.read(config))


def print_json(value: Any) -> None:
    """Print a value, which may hold structs, as indented JSON."""
    import msgspec

    click.echo(json.dumps(msgspec.to_builtins(value), indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. Names come from devices, so control characters are dropped."""
    cells = [
        ["".join(filter(str.isprintable, "" if cell is None else str(cell))) for cell in row]
        for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        click.echo("  ".join(map(str.ljust, row, widths)).rstrip())
