"""The frame around every page: templates, their filters, the menu and static files.

Templates escape whatever they are given.
"""

import mimetypes
import secrets
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from markupsafe import Markup

from onceward import Clock, Registered, RegisteredByName
from onceward_plugins.http.access import Guard
from onceward_plugins.http.calls import Call, Page, Reply
from onceward_plugins.http.errors import not_found
from onceward_plugins.http.local_time import local_time
from onceward_plugins.http.repeats import KEY_FIELD
from onceward_plugins.http.routes import RouteTable

if TYPE_CHECKING:
    from jinja2 import Environment

# Some systems' own tables get these wrong, and a browser then refuses the file.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
STATIC = "/static/{plugin}/{name}"
_HIDDEN = Markup('<input type="hidden" name="{}" value="{}">')
_STAGES = {
    "edge-accepted": ("", "Under way"),
    "edge-rejected": ("bad", "Refused"),
    "provider-accepted": ("ok", "Accepted"),
    "provider-rejected": ("bad", "Provider refused"),
    "unknown": ("warn", "Unknown"),
}


class PageShell:
    """Renders plugins' pages in the shared frame, and serves their static files."""

    def __init__(self, clock: Clock, table: RouteTable, access: Guard) -> None:
        self._clock = clock
        self._table = table
        self._access = access
        self.folders: RegisteredByName[Path] = RegisteredByName("assets folder")
        self.navigation: Registered[tuple[int, str, str]] = Registered()

    def render(self, call: Call, page: Page) -> str:
        """A page's HTML. It shows the session's notice, once."""
        session, notice, csrf = call._session, "", ""
        # A live region keeps its page's key, or it would differ at every look.
        live_key = call.request.headers.get("x-onceward-live")
        key = live_key or secrets.token_hex(16)
        if session:
            csrf = self._access.csrf(session)
            if live_key is None:
                notice, session.notice = session.notice, ""
        shared: dict[str, Any] = {
            "csrf": _HIDDEN.format("csrf", csrf) + _HIDDEN.format(KEY_FIELD, key),
            "role": call.role,
            "caller": call.caller,
            "can_edit": call.role == "admin",
            "shell": {
                "csrf": csrf,
                "key": key,
                "notice": notice,
                "prefix": call._mount.prefix,
                "in_portal": call._mount.portal is not None,
                "visitor": call.credential.note if call.credential else "",
                "navigation": self.menu(call),
            },
        }
        template = self._templates.get_template(page.template)
        return call._mount.page(template.render(shared | page.context))

    async def static(self, call: Call, plugin: str, name: str) -> Reply[bytes]:
        """A file from a plugin's `static` folder."""

        def read() -> bytes | None:
            # Comparing with a listing means that no path is ever built from the request.
            files = self.folders[plugin].glob("static/*") if plugin in self.folders else ()
            return next((f.read_bytes() for f in files if f.name == name and f.is_file()), None)

        content = await anyio.to_thread.run_sync(read)
        if content is None:
            raise not_found()
        if name.endswith((".js", ".mjs", ".css")):
            content = call._mount.source(content)
        return Reply(content, 200, _TYPES.get(Path(name).suffix) or mimetypes.guess_type(name)[0])

    def menu(self, call: Call) -> list[tuple[str, str, bool]]:
        """The title and path of each page that the caller may open, and whether it is open."""
        here = call.request.scope["path"]
        entries = [
            (title, path)
            for _, title, path in sorted(self.navigation)
            if (route := self._table.at(path).get("GET"))
            and (route.roles == "anyone" or call.role in route.roles)
        ]
        above = [path for _, path in entries if f"{here}/".startswith(f"{path}/")]
        return [(title, path, path == max(above, key=len, default="")) for title, path in entries]

    @cached_property
    def _templates(self) -> "Environment":
        # Many gateways never serve a page, and they should not pay for this import.
        import jinja2

        loaders = {
            name: jinja2.FileSystemLoader(folder / "templates")
            for name, folder in self.folders.items()
        }
        templates = jinja2.Environment(
            loader=jinja2.PrefixLoader(loaders),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        templates.filters.update(when=self._when, stage=_stage, qr=_qr, prose=_prose)
        return templates

    def _when(self, at_ms: int | None, seconds: bool = False) -> Markup:
        if at_ms is None:
            return Markup("—")
        zone = self._clock.zone
        moment = local_time(at_ms, zone)
        this_year = local_time(self._clock.now_ms(), zone).year
        year = "" if moment.year == this_year else f" {moment.year}"
        clock = f"{moment:%H:%M:%S}" if seconds else f"{moment:%H:%M}"
        return Markup('<time datetime="{0}" title="{0}">{1}</time>').format(
            moment.isoformat(timespec="seconds"),
            f"{moment:%a} {moment.day} {moment:%b}{year}, {clock}",
        )


def _stage(stage: str) -> Markup:
    tone, words = _STAGES.get(stage, ("", stage))
    return Markup('<span class="badge {}" title="{}">{}</span>').format(tone, stage, words)


def _prose(text: str) -> Markup:
    """Messages put commands and keys between backticks."""
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part
        for index, part in enumerate(text.split("`"))
    )


def _qr(text: str) -> Markup:
    import segno

    code = segno.make_qr(text, error="m")
    return Markup(code.svg_inline(omitsize=True, light="#fff", svgclass="qr", title="QR code"))
