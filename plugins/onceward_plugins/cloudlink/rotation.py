"""Changing a running gateway's key.

The Cloud holds the new key before the file names it, and drops the old one only when the new one
has signed something. So the gateway can sign in after a crash at any step.
"""

import fcntl
import secrets
from functools import partial
from pathlib import Path

from onceward import OncewardError, ask, edit_config
from onceward_plugins.cloudlink import key_files
from onceward_plugins.cloudlink.wire.fleet import GatewayKey


def rotate_key(config: Path) -> GatewayKey:
    """Make a key, register it, change over to it, and delete the old one's file."""
    table = key_files.read_config(config).get("plugins", {}).get("cloudlink", {})
    if not table.get("fleet"):
        raise OncewardError(
            "Only a gateway that has joined an Onceward Cloud can register a key itself. For "
            "another Cloud, see `onceward cloudlink new-key`."
        )
    reload = partial(ask, config, "reload", type(None), if_stopped="refuse")
    register = partial(ask, config, "cloudlink.register_key", list[str], if_stopped="refuse")
    reload()  # A rotation that was cut short may have changed the file already.
    old_path, seed = key_files.key_path(config, table), secrets.token_bytes(32)
    key = GatewayKey.of(seed, table["gateway_id"])
    path = old_path.with_name(f"{key.key_id}.key")
    with old_path.open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise OncewardError("Another rotation is under way. Let it finish.") from None
        if key.key_id not in register(key=key):
            raise OncewardError("The Cloud did not take the new key. The old one stays in use.")
        key_files.new_key(path, seed, like=old_path)
        key_file = str(Path(table["key_file"]).with_name(path.name))
        edit_config(config, {"plugins.cloudlink": {"key_id": key.key_id, "key_file": key_file}})
        reload()
        if register(key=None) == [key.key_id]:
            old_path.unlink()
    return key
