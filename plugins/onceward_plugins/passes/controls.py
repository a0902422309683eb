"""The controls behind `onceward passes`. They act as the owner, who is audited as `command`."""

from onceward_plugins.passes.orders import Change, Order
from onceward_plugins.passes.parts import Parts
from onceward_plugins.passes.times import short_span
from onceward_plugins.passes.views import IssuedPass, PassView

_BY = "command"


class Controls:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._issuer = parts.issuer
        for name in ("list", "create", "change", "show", "replace_code", "revoke"):
            parts.host.add_control(f"passes.{name}", getattr(self, f"_{name}"))

    async def _list(self, ended: bool) -> list[tuple[PassView, str]]:
        """Each pass with its times in words."""
        host = self._parts.host
        views = map(self._parts.view, await host.read(self._parts.passes.all))
        return [
            (each, short_span(each.starts_at_ms, each.ends_at_ms, host.time_zone))
            for each in views
            if ended or each.may_still_work or not each.is_over
        ]

    async def _create(self, order: Order) -> IssuedPass:
        each, is_new = await self._issuer.create(order, self._parts.settings().code_length, _BY)
        return self._parts.issued(each, with_code=is_new)

    async def _change(self, id: str, change: Change) -> PassView:
        return self._parts.view(await self._issuer.change(id, change, _BY))

    async def _show(self, id: str) -> IssuedPass:
        return self._parts.issued(await self._issuer.show_code(id, _BY))

    async def _replace_code(self, id: str) -> IssuedPass:
        return self._parts.issued(await self._issuer.replace_code(id, None, _BY))

    async def _revoke(self, id: str) -> PassView:
        return self._parts.view(await self._issuer.revoke(id, _BY))
