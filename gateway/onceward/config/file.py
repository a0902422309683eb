"""The shape of the configuration file. Adapter and plugin tables are left to their plugins."""

import re
from datetime import tzinfo
from pathlib import Path
from typing import Annotated, Any, TypeVar
from zoneinfo import ZoneInfo

from msgspec import Meta

from onceward.authority.succession import FILE_GRANTS, unnamed_id
from onceward.config.decoding import Decoder, read_text
from onceward.config.toml import parse_toml
from onceward.errors import ConfigError
from onceward.model.grant import Grant, GrantSet, Rate
from onceward.model.settings import Retention, Settings
from onceward.times import parse_time_ms

S = TypeVar("S", bound=Settings)

_TABLE = re.compile(r"^[ \t]*\[", re.MULTILINE)


Name = Annotated[
    str,
    Meta(
        pattern=r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,63}\Z",
        description="Use up to 64 letters, digits, - and _.",
    ),
]


class FileGrant(Settings, frozen=True, kw_only=True):
    who: Annotated[str, Meta(description="Name one caller, such as api:admin.")]
    capability: Annotated[str, Meta(description="`onceward plugins` lists the capabilities.")]
    targets: Annotated[
        tuple[str, ...], Meta(min_length=1, description="`onceward targets` lists them.")
    ]
    arguments: dict[str, Any] = {}
    ask: bool = False
    name: Name | None = None
    starts_at: Any = None
    ends_at: Any = None
    max_uses: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    rate: Rate | None = None
    hours: str | Annotated[tuple[str, ...], Meta(min_length=1)] | None = None
    note: Annotated[str, Meta(max_length=500)] = ""


class File(Settings, frozen=True, kw_only=True):
    data_dir: str = "data"
    time_zone: str | None = None
    adapters: dict[Name, dict[str, Any]] = {}
    plugins: dict[Name, dict[str, Any]] = {}
    grants: Annotated[tuple[FileGrant, ...], Meta(description="Start each with [[grants]].")] = ()
    retention: Retention = Retention()


def read(path: Path, *, tables: bool = True) -> tuple[File, Decoder]:
    """Without `tables`, only the keys above the first table are read."""
    try:
        text = read_text(path)
    except ValueError as error:
        advice = "" if path.exists() else " Run `onceward init` to write one, or name it with -c."
        raise ConfigError(f"{error}.{advice}") from None
    raw = _parsed(path, text if tables else _TABLE.split(text, maxsplit=1)[0])
    file = Decoder(path, ()).decode(raw, File, "")
    return file, Decoder(path, file.adapters, text)


def read_settings(path: Path, kind: type[S]) -> S:
    """Read a program's own TOML file, with the checks and messages of the gateway's."""
    try:
        text = read_text(path)
    except ValueError as error:
        raise ConfigError(f"{error}.") from None
    return Decoder(path, ()).decode(_parsed(path, text), kind, "")


def read_time_zone(path: Path) -> tzinfo:
    """The household's time zone, from a gateway's file. None of its tables is looked at."""
    return time_zone(*read(path, tables=False))


def _parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        return parse_toml(text)
    except ValueError as error:
        raise ConfigError(f"{path}: {error}.") from None


def data_folder(file: File, decoder: Decoder) -> Path:
    return decoder.decode(file.data_dir, Path, "data_dir")


def time_zone(file: File, decoder: Decoder) -> tzinfo:
    try:
        if file.time_zone is not None:
            return ZoneInfo(file.time_zone)
        from tzlocal import get_localzone

        return get_localzone()
    except (LookupError, ValueError, OSError):
        raise decoder.error("time_zone", 'set it to a name such as "Europe/Paris".') from None


def grant_sets(file: File, decoder: Decoder, zone: tzinfo) -> list[GrantSet]:
    """One set per grant. One with no name gets its final id when it is stored."""
    sets = []
    names: set[str | None] = set()
    for index, item in enumerate(file.grants):
        key = f"grants[{index}]"
        if item.name and item.name in names:
            raise decoder.error(f"{key}.name", f"another grant is already named {item.name}.")
        names.add(item.name)
        listed = {k: tuple(v) if isinstance(v, list) else (v,) for k, v in item.arguments.items()}
        grant = Grant(
            who=item.who,
            capability=item.capability,
            targets=item.targets,
            arguments=listed,
            ask=item.ask,
        )
        sets.append(
            GrantSet(
                id=FILE_GRANTS + item.name if item.name else unnamed_id(grant),
                grants=(grant,),
                starts_at_ms=_moment_ms(item.starts_at, zone, decoder, f"{key}.starts_at"),
                ends_at_ms=_moment_ms(item.ends_at, zone, decoder, f"{key}.ends_at"),
                max_uses=item.max_uses,
                rate=item.rate,
                hours=(item.hours,) if isinstance(item.hours, str) else item.hours or (),
                note=item.note,
            )
        )
    return sets


def _moment_ms(written: Any, zone: tzinfo, decoder: Decoder, key: str) -> int | None:
    if written is None:
        return None
    try:
        return parse_time_ms(written, zone)
    except ValueError as error:
        raise decoder.error(key, f"{error}.") from None
