"""The extra plugins that the owner has listed, installed in a folder of their own and enabled.

Only what is named is fetched, at its pinned version and as a wheel. Following dependencies would
take unpinned packages, and would look for Onceward itself in an index where it is not.
"""

import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import distributions
from pathlib import Path

from onceward import ConfigError, OncewardError, edit_config


def install(pins: Sequence[str], folder: Path) -> None:
    """Make `folder` hold exactly these packages. If it already does, no network is needed."""
    # A backup may be restored on another kind of machine, and an update may bring a new Python.
    wanted = "\n".join((sys.implementation.cache_tag, platform.machine(), *sorted(pins)))
    record = folder / ".installed"
    if record.exists() and record.read_text() == wanted:
        return
    if any(pin.lower().startswith("onceward==") for pin in pins):
        raise OncewardError("extra_plugins: the app brings Onceward itself. Take it off the list.")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--only-binary", ":all:"]
    if pins and subprocess.run([*pip, "--no-cache-dir", "--target", folder, *pins]).returncode:
        raise OncewardError(
            "extra_plugins: pip could not install them, and says why above. Correct the list on "
            "the app's Configuration tab, and start the app again."
        )
    record.write_text(wanted)


class Enabling:
    """Keeps the file's tables in step with the list, so that no change of it needs an editor.

    Each plugin is enabled once, so one that the owner then turns off stays off.
    """

    def __init__(self, folder: Path) -> None:
        self._record = folder.with_suffix(".enabled")
        self._enabled = set(self._record.read_text().split()) if self._record.exists() else set()
        self._installed = {
            point.name
            for package in distributions(path=[str(folder)])
            for point in package.entry_points.select(group="onceward")
        }

    @property
    def tables_to_turn_off(self) -> dict[str, None]:
        """Those of plugins that have gone, with which the file would not load."""
        return {f"plugins.{name}": None for name in sorted(self._enabled - self._installed)}

    def enable_new(self, config: Path) -> None:
        """Call it once the file loads. One that needs settings stays off, and the log says why."""
        enabled, problems = self._enabled & self._installed, dict[str, ConfigError]()
        # One may need another, so go round until no more can be added.
        before = None
        while before != enabled:
            before, problems = set(enabled), {}
            for name in sorted(self._installed - enabled):
                try:
                    edit_config(config, {f"plugins.{name}": {}})
                    enabled.add(name)
                except ConfigError as problem:
                    problems[name] = problem
        for name, why in problems.items():
            print(f"The extra plugin {name} was not enabled by itself. {why}", file=sys.stderr)
        self._record.write_text("\n".join(sorted(enabled)))
