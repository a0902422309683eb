"""Noticing that Home Assistant has restored one of its backups, of which it gives no sign.

A restore empties the app's folder and copies the backup in. No backup holds the mark, so data
without it is old. The mark is made again only once that data is suspended.
"""

import shutil
import subprocess
import sys
from pathlib import Path

from onceward import OncewardError
from onceward_plugins.app.configuring import DATA_DIR

# The app's config.yaml names both.
MARK = "not-restored"
SNAPSHOT = "snapshot.zip"


def suspend_if_restored(config: Path, data: Path) -> None:
    """Before the gateway starts, suspend whatever came back from a backup."""
    mark, snapshot, folder = data / MARK, data / SNAPSHOT, data / DATA_DIR
    if not mark.exists():
        command = [sys.executable, "-m", "onceward", "suspend", "-c", str(config)]
        if snapshot.exists():
            # The gateway was running, so the folder was copied while it changed.
            shutil.rmtree(folder, ignore_errors=True)
            command += ["--data-from", str(snapshot)]
        if (snapshot.exists() or folder.exists()) and subprocess.run(command).returncode:
            raise OncewardError("The restored backup could not be made safe, so it is not run.")
        mark.touch()
    # Left behind, it would pass for the data of a later backup.
    snapshot.unlink(missing_ok=True)
