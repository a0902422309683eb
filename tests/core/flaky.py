"""A plugin with one capability, which a test can make fail to load."""

from onceward import Arguments, Binding, Capability, Operation, hookimpl

BLINK = "lamp.blink.v1"


class Blink(Arguments, frozen=True):
    value: bool


class Flaky:
    """Pass it as `plugins={"flaky": Flaky()}`, and configure `[plugins.flaky]`."""

    onceward_api = 1
    broken = False

    @hookimpl
    def register_capabilities(self):
        if self.broken:
            raise ImportError
        kinds = ("light", "switch")
        return [Capability(id=BLINK, summary="Blink.", arguments=Blink, kinds=kinds, threats="-")]

    @hookimpl
    def register_bindings(self):
        return [
            Binding(
                capability=BLINK,
                adapter="memory",
                operations=("blink",),
                translate=lambda *_: Operation("blink"),
            )
        ]
