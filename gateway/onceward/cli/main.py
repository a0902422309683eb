"""The `onceward` command. A third party's command is imported only when it is typed."""

import logging
import sys
from functools import cached_property
from importlib.metadata import EntryPoint, entry_points
from typing import Any

import click

from onceward.cli import auditing, inspecting, running, upkeep
from onceward.errors import OncewardError
from onceward.plugins import first_release


class _Commands(click.Group):
    @cached_property
    def _points(self) -> dict[str, EntryPoint]:
        """A stranger's command keeps its name against a new built-in, and replaces no old one."""
        points = sorted(entry_points(group="onceward.commands"), key=_is_built_in, reverse=True)
        return {
            point.name: point
            for point in points
            if _is_built_in(point) or point.name not in first_release.COMMANDS
        }

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *self._points})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self._points:
            return self.commands.get(cmd_name)
        command: click.Command = self._points[cmd_name].load()
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        rows = []
        for name in self.list_commands(ctx):
            if name not in self._points or _is_built_in(self._points[name]):
                command = self.get_command(ctx, name)
                rows.append((name, command.get_short_help_str(70) if command else ""))
            else:
                rows.append((name, f"From the plugin {self._points[name].module}."))
        with formatter.section("Commands"):
            formatter.write_dl(rows)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except OncewardError as error:
            click.echo(error, err=True)
            sys.exit(1)


def _is_built_in(point: EntryPoint) -> bool:
    package = point.module.partition(".")[0]
    return package in (
        "onceward_adapters",
        "onceward_plugins",
        "onceward_cloud",
        "onceward_conformance",
    )


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="onceward")
def main() -> None:
    """Let others operate a home's devices without holding the keys to the home."""
    # A command reports for itself. Only `run` has a log.
    logging.getLogger("onceward").addHandler(logging.NullHandler())


for _module in (running, inspecting, upkeep, auditing):
    for _command in _module.COMMANDS:
        main.add_command(_command)
