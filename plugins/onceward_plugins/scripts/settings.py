"""The settings under `[plugins.scripts]`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from onceward import AdapterName, Settings


class ScriptSettings(Settings, frozen=True, kw_only=True):
    adapter: Annotated[AdapterName, Meta(description="Name the adapter that the steps act on.")]
    folder: Path | None = None

    def __post_init__(self) -> None:
        if self.folder and not (find_spec("ruamel") and find_spec("ruamel.yaml")):
            raise ValueError(
                "scripts in a folder need the extra `yaml`. In Onceward's source folder, run: "
                "pip install '.[yaml]'"
            )
