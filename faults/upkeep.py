"""The faults that come from looking after a gateway: reloads, renames and pruning, under load.

Like those of `strikes`, each returns whether it was seen to bite.
"""

from contextlib import suppress
from functools import partial

import anyio

from faults.configuration import ADMIN, FEWEST_KEPT, LOCK, at_home, grant
from faults.household import Household
from faults.process import Crashed, until
from faults.strikes import kill_in_call
from faults.traffic import ANNOUNCE, EDITED, ROAMING
from faults.verdict import FORBIDDEN, LAPSED, Limit
from onceward import OncewardError

_REPLAYED = 60


async def reload(house: Household, *, kill: bool) -> bool:
    """A grant of two uses is added, edited and removed. No edit may give a use back."""
    traffic, name = house.traffic, house.traffic.new_name()
    texts = [traffic.new_name() for _ in range(4)]
    house.seen.limits.append(Limit(LAPSED, [f"home/{EDITED} {text}" for text in texts], 2))
    counted = partial(grant, ADMIN, ANNOUNCE, at_home(EDITED), name=name, max_uses=2)
    job = partial(traffic.announcement, EDITED, "grant")
    traffic.start(house.batch)
    await _edit(house, counted())
    await traffic.run(job(texts[0]), job(texts[1]))
    house.config.edition += 1
    await _edit(house, counted(note="Edited."), kill=kill)
    await traffic.run(job(texts[2]), job(texts[3]))
    await _edit(house, grant(ADMIN, ANNOUNCE, at_home(EDITED), name=f"{name}-open"))
    await _edit(house)
    await traffic.run(job(barred=LAPSED))
    return any(house.seen.effects[f"home/{EDITED} {text}"] for text in texts)


async def reload_with_mistake(house: Household) -> bool:
    """The file's one mistake keeps its new grant out too."""
    house.traffic.start(house.batch)
    try:
        await _edit(house, grant(ADMIN, ANNOUNCE, at_home(EDITED)), "[retention]\njobs = 0")
    except OncewardError:
        await house.traffic.run(house.traffic.announcement(EDITED, "grant", barred=FORBIDDEN))
    else:
        raise Crashed("a file with a mistake was reloaded")
    await _edit(house)
    return True


async def rename(house: Household, *, kill: bool) -> bool:
    """A device and the lock get new names, and a stranger takes the device's old one."""
    home, traffic, moved = house.home, house.traffic, f"{ROAMING}_moved"
    traffic.start(house.batch)
    home.rename(ROAMING, moved)
    home.rename(LOCK, f"{LOCK}_moved")
    # A call that left before the gateway could know of a rename would reach the stranger.
    await _until_listed(house, moved)
    home.add(ROAMING)
    if kill:
        await kill_in_call(house)
        house.gateway.start()
        await house.gateway.ready()
    else:
        await _edit(house)
    followed = traffic.announcement(moved, "HTTP")
    await traffic.run(followed, traffic.announcement(ROAMING, "HTTP", barred=FORBIDDEN))
    home.remove(ROAMING)
    home.rename(moved, ROAMING)
    home.rename(f"{LOCK}_moved", LOCK)
    await _until_listed(house, ROAMING)
    return house.seen.effects[house.seen.marks[followed.id]] > 0


async def prune(house: Household, *, kill: bool) -> bool:
    """All but the newest jobs lose their details, and some of the oldest then come again."""
    records, traffic = house.records, house.traffic
    while (short := FEWEST_KEPT - records.count("jobs WHERE attempted_at_ms")) > 0:
        traffic.start(short + 2 * _REPLAYED)
        await until(lambda: not traffic.untried)
    await records.read_audit()
    await records.search_folder()
    before, calls = records.count("pruned_jobs"), len(house.home.calls)
    kept = "".join(f"{kind} = {FEWEST_KEPT}\n" for kind in ("jobs", "refusals", "changes"))
    await house.load_until(lambda: len(house.home.calls) > calls + 2)
    await _edit(house, f"[retention]\n{kept}")
    if kill:
        await _die_in(house, "prune")
    await house.gateway.ask("prune")
    await _edit(house)
    old = traffic.jobs[:-FEWEST_KEPT]
    await traffic.replay(house.random.sample(old, min(len(old), _REPLAYED)))
    return records.count("pruned_jobs") > before


async def _edit(house: Household, *tables: str, kill: bool = False) -> None:
    house.config.passing = list(tables)
    house.config.write()
    if kill:
        await _die_in(house, "reload")
    else:
        await house.gateway.ask("reload")


async def _die_in(house: Household, control: str) -> None:
    """The gateway is killed at one of the first syncs of this work, or else just after it."""
    house.machine.dials.steps_to_live = house.random.randint(2, 8)
    with suppress(OncewardError):
        await house.gateway.ask(control)
    house.gateway.kill()
    await house.gateway.ended()
    house.machine.repair()
    house.gateway.start()
    await house.gateway.ready()


async def _until_listed(house: Household, entity: str) -> None:
    while f'"home/{entity}"' not in (await house.owner.ask("GET", "/v1/me/targets")).text:
        await anyio.sleep(0.1)
