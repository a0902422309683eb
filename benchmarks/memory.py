"""The benchmarks of memory: over a long run, and what each optional plugin adds."""

import secrets

import msgspec

from benchmarks.bench import IN_FLIGHT, Bench
from benchmarks.figures import Figure, at_most, table
from benchmarks.governed import Installation
from benchmarks.load import Unsound
from benchmarks.peers import BROKER_URL
from onceward.model.health import Health
from onceward.runtime import control_socket

_HTTP = '[plugins.http]\nlisten = "127.0.0.1:0"\nadmin_token_file = "admin.token"\n'
# Each with the least that starts it. No device or service answers on port 1.
_OPTIONAL = {
    "`entry`": "[plugins.entry]\n",
    "`bookings`": "[plugins.bookings]\n",
    "`scripts`": '[plugins.scripts]\nadapter = "home"\n',
    "`identity`": '[plugins.identity]\nadapter = "home"\n',
    "`events`": "[plugins.events]\n",
    "`notify`": '[plugins.notify]\nurls_file = "notify.urls"\n',
    "`mcp`": "[plugins.mcp]\n",
    "An `mqtt` adapter": f'[adapters.broker]\ntype = "mqtt"\nurl = "{BROKER_URL}"\n',
    "An `esphome` adapter": (
        '[adapters.porch]\ntype = "esphome"\nhost = "127.0.0.1"\nport = 1\nplaintext = true\n'
    ),
}


async def memory(bench: Bench) -> None:
    """Caches fill during the first tenth of the run. Growth is what comes after that."""
    step, resident = bench.scaled(2000), []
    await _peak_mb(_with_http(bench))  # Compiling to bytecode takes memory too.
    async with _with_http(bench).running() as route:
        for _ in range(50):
            await route.run(step, in_flight=IN_FLIGHT)
            resident.append(route.meter.resident_mb)
        peak = Figure([route.meter.peak_mb])
    growth = Figure([resident[-1] - resident[4]])
    parts = "Home Assistant, CloudLink and HTTP"
    bench.verdicts += [
        at_most(f"Peak memory with {parts}, over {50 * step:,} jobs, MB", peak, 60, ".1f"),
        at_most(f"Growth from job {5 * step:,} to job {50 * step:,}, MB", growth, 1, ".1f"),
    ]


async def plugins(bench: Bench) -> None:
    """Each optional plugin, and then all, beside Home Assistant, CloudLink and HTTP."""
    everything = "".join(_OPTIONAL.values())
    await _peak_mb(_with_http(bench, everything))  # For the bytecode again.
    bare_mb, base_mb = await _peak_mb(bench.install()), await _peak_mb(_with_http(bench))
    costs_mb = {"`http`, with `console`, `passes` and `timeline`": base_mb - bare_mb}
    one_by_one = _OPTIONAL.items() if bench.scale >= 1 else ()
    for name, tables in (*one_by_one, ("All of these, beside `http`", everything)):
        costs_mb[name] = await _peak_mb(_with_http(bench, tables)) - base_mb
    rows = ((name, f"{mb:z.1f}") for name, mb in costs_mb.items())
    bench.details["Memory of each plugin"] = table(("Optional plugin", "Adds, MB"), rows)


def _with_http(bench: Bench, more: str = "") -> Installation:
    installation = bench.install(more=_HTTP + more)
    for name, text in (("admin.token", secrets.token_hex()), ("notify.urls", "json://127.0.0.1:1")):
        installation.config.with_name(name).write_text(text)
    return installation


async def _peak_mb(installation: Installation) -> float:
    async with installation.running() as route:
        await route.warm_up()
        health = msgspec.convert(await control_socket.call(installation.data, "health", {}), Health)
        if failed := [part for part in health.parts if part.role == "service" and not part.ready]:
            raise Unsound(f"a plugin is not running: {failed}")
        return route.meter.peak_mb
