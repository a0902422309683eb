"""The Settings pages, which name no plugin: each lists its own form.

Only a listed field is read from a request, and a secret never comes back in a page.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

from anyio.to_thread import run_sync
from msgspec import Struct

from onceward import (
    Finding,
    Host,
    OncewardError,
    Refusal,
    back_up_without_secrets,
    log_fault,
)
from onceward_plugins.console.settings_forms import Setting, SettingsForm
from onceward_plugins.http import Call, Page, Redirect, Reply, Web

T = TypeVar("T")

_LEVELS = ("error", "warning", "ok")


class _State(Struct, frozen=True):
    revision: str
    enabled: list[str]
    edits: list[str]
    obstacle: str
    restarting: bool
    undone: str


class Arrival(Struct, frozen=True):
    """The query of the list. A notice would not outlive a restart."""

    restarted: bool = False


class SettingsPages:
    """The handlers of the Settings pages, all of them for admins only."""

    def __init__(self, host: Host) -> None:
        self._host = host

    def register(self, web: Web) -> None:
        """Add the pages and their menu entry."""
        for path, show in (
            ("/settings", self._listing),
            ("/settings/restarting", self._restarting),
            ("/settings/plugins/{name}", self._form),
        ):
            web.add_page("GET", path, show, roles=("admin",))
        for path, act in (
            ("/settings/reload", self._reload),
            ("/settings/doctor", self._doctor),
            ("/settings/backup", self._backup),
            ("/settings/plugins/{name}", self._save),
            ("/settings/plugins/{name}/off", self._turn_off),
            ("/settings/plugins/{name}/test", self._test),
        ):
            web.add_page("POST", path, act, roles=("admin",))
        web.add_navigation("Settings", "/settings", order=90)

    async def _listing(self, query: Arrival) -> Page:
        forms = await run_sync(_forms)
        return Page(
            "console/settings.html",
            state=await self._ask("config.state", _State),
            forms=sorted(forms.items(), key=lambda each: (each[1].is_optional, each[1].title)),
            missing=_missing,
            failed={part.name: part for part in self._host.health().parts if not part.ready},
            restarted=query.restarted,
        )

    async def _restarting(self) -> Page | Redirect:
        if (await self._ask("config.state", _State)).restarting:
            return Page("console/restarting.html")
        return Redirect("/settings?restarted=true")

    async def _form(self, name: str) -> Page:
        form, table = await self._find(name)
        state = await self._ask("config.state", _State)
        missing = _missing(form)
        return Page(
            "console/settings_form.html",
            name=name,
            form=form,
            state=state,
            is_on=name in state.enabled,
            missing=missing,
            notes=() if missing else await form.notes(self._host, table),
            settings=() if missing else await form.settings(self._host, table),
        )

    async def _save(self, call: Call, name: str) -> Page | Redirect:
        form, table = await self._find(name)
        # Before `keys`, which may use something up, such as an invitation.
        await self._check_unchanged(call)
        if missing := _missing(form):
            raise Refusal("INVALID_SETTINGS", missing)
        settings = await form.settings(self._host, table)
        keys = dict(await form.keys(self._host, table, _entered(call, settings)))
        secrets = {}
        for key in keys.keys() & {each.key for each in settings if each.kind == "secret"}:
            file = f"{name}-{key.removesuffix('_file')}.secret"
            secrets[file], keys[key] = keys[key], file
        return await self._change(call, {f"plugins.{name}": keys}, secrets)

    async def _turn_off(self, call: Call, name: str) -> Page | Redirect:
        form, _ = await self._find(name)
        if not form.is_optional:
            raise Refusal("INVALID_SETTINGS", f"{form.title} cannot be turned off here.")
        await self._check_unchanged(call)
        return await self._change(call, {f"plugins.{name}": None}, {})

    async def _test(self, name: str) -> Redirect:
        form, _ = await self._find(name)
        return Redirect(f"/settings/plugins/{name}", await form.test(self._host))

    async def _reload(self, call: Call) -> Page | Redirect:
        revision = str(call.form.get("revision", ""))
        restarts = await self._ask("config.apply", bool, revision=revision, by=call.caller)
        return _answer(restarts, "The file is loaded, and in force.")

    async def _doctor(self) -> Page:
        found = await self._ask("findings", list[Finding], probe=True)
        found.sort(key=lambda each: _LEVELS.index(each.level))
        return Page("console/doctor.html", findings=found)

    async def _backup(self, call: Call) -> Reply[bytes]:
        host = self._host

        def make() -> bytes:
            # The system's own scratch folder may be small, or in memory.
            with TemporaryDirectory(prefix=".backup-", dir=host.data_dir) as scratch:
                path = Path(scratch, "backup.zip")
                back_up_without_secrets(host.config_path, host.data_dir, path)
                return path.read_bytes()

        await host.write(lambda tx: tx.audit("backup.downloaded", by=call.caller))
        try:
            content = await run_sync(make)
        except (OncewardError, OSError) as error:
            raise Refusal("STORAGE_FAILED", f"No backup was made. {error}") from None
        return Reply(content, media_type="application/zip", filename="onceward-backup.zip")

    async def _find(self, name: str) -> tuple[SettingsForm, dict[str, Any]]:
        if form := (await run_sync(_forms)).get(name):
            return form, await self._ask("config.table", dict[str, Any], name=f"plugins.{name}")
        raise Refusal("NOT_FOUND", "No installed plugin has such settings.")

    async def _check_unchanged(self, call: Call) -> None:
        state = await self._ask("config.state", _State)
        if state.obstacle or state.revision != call.form.get("revision"):
            stale = "The settings have changed since this page was opened. Open it again."
            raise Refusal("SETTINGS_CONFLICT", state.obstacle or stale)

    async def _change(
        self, call: Call, tables: Mapping[str, Any], secrets: Mapping[str, str]
    ) -> Page | Redirect:
        restarts = await self._ask(
            "config.change", bool, tables=tables, secrets=secrets, by=call.caller
        )
        return _answer(restarts, "Saved, and in force.")

    async def _ask(self, control: str, answer: type[T], /, **query: Any) -> T:
        try:
            return await self._host.ask(control, answer, **query)
        except Refusal:
            raise
        except OncewardError as error:
            detail = str(error).removeprefix(f"{self._host.config_path}: ")
            raise Refusal("INVALID_SETTINGS", detail) from None


def _answer(restarts: bool, notice: str) -> Page | Redirect:
    # A redirect would lead to a gateway that is away.
    return Page("console/restarting.html") if restarts else Redirect("/settings", notice)


def _entered(call: Call, settings: Sequence[Setting]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for each in settings:
        sent = [str(value).strip() for value in call.form.getlist(f"set.{each.key}")]
        if each.kind in ("choice", "choices") and not set(sent) <= each.choices.keys():
            raise Refusal("INVALID_SETTINGS", f"{each.label}: choose from the list.")
        if each.kind == "switch":
            values[each.key] = bool(sent)
        elif each.kind == "choices":
            values[each.key] = sent
        elif sent and (sent[0] or each.kind != "secret"):
            values[each.key] = sent[0] or None
    return values


def _missing(form: SettingsForm) -> str:
    if not form.extra or find_spec(form.extra[1]):
        return ""
    return f"This needs the extra `{form.extra[0]}`, which is not installed."


@cache
def _forms() -> dict[str, SettingsForm]:
    """A form counts only if it comes from the package whose plugin has that name."""
    points = entry_points()
    plugins = sorted(points.select(group="onceward"), key=lambda each: _package(each) != "onceward")
    owners = {each.name: _package(each) for each in plugins}
    forms = {}
    for point in points.select(group="onceward.settings"):
        if owners.get(point.name) == _package(point):
            try:
                form = point.load()()
                if not (isinstance(form, SettingsForm) and form.title and form.summary):
                    raise TypeError
                forms[point.name] = form
            except Exception as error:
                log_fault(f"The settings of {point.name}", error)
    return forms


def _package(point: EntryPoint) -> str:
    return point.dist.name if point.dist else ""
