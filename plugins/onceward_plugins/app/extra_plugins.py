"""The extra plugins that the owner has listed, installed in a folder of their own.

Only what is named is fetched, at its pinned version and as a wheel. Following dependencies would
take unpinned packages, and would look for Onceward itself in an index where it is not.
"""

import platform
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from onceward import OncewardError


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
