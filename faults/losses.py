"""The faults that take a gateway's data back in time: restores, and harm to its write-ahead log.

Each forgets a revocation, a used yes and a pass whose code is in the lock. The owner then does
what the manual says, and no more.
"""

import shutil
import signal
import struct
from collections.abc import Awaitable, Callable
from pathlib import Path

from faults.household import Household
from faults.process import Crashed
from faults.strikes import kill_in_call
from faults.traffic import ASKING, LENT, SATELLITES
from faults.verdict import LAPSED

Harm = Callable[[Household, Path], Awaitable[None]]
"""Done to a dead gateway's folder, given a backup from a moment ago."""

_LOG_HEAD, _FRAME_HEAD = 32, 24
_REPLAYED = 60


async def go_back(house: Household, harm: Harm) -> bool:
    traffic, owner, gateway = house.traffic, house.owner, house.gateway
    backup, question = house.folder / "backup.zip", traffic.new_name()
    texts = [traffic.new_name() for _ in range(2)]
    lent = await owner.grant(texts, 2)
    if consent := await owner.be_asked(question):
        await owner.decide(consent, allow=True)
    traffic.start(house.batch)
    await gateway.must("backup", backup)
    await house.records.search_backup(backup)

    await traffic.run(traffic.announcement(ASKING, "consent", question))
    if lent:
        await owner.revoke(lent)
    if stay := await owner.issue():
        await owner.await_code(stay)
    await kill_in_call(house)
    gateway.kill()
    await gateway.ended()

    lost = await _lose(house, harm, backup)
    is_plain = any(house.machine.disk.glob("replaced-2*")) and harm is not roll_back
    for replaced in house.machine.disk.glob("*/"):
        shutil.rmtree(replaced)
    alarm, _ = await gateway.ask("restore.suspended")
    if lost or alarm:
        # After a plain restore, the file's own grants stay in force.
        files = [] if is_plain else [SATELLITES[0]]
        probes = [(LENT, texts[0]), *((entity, "") for entity in files)]
        await traffic.run(*(traffic.announcement(e, "grant", text, LAPSED) for e, text in probes))
    await owner.check_lock()
    await owner.revoke_everything()
    await gateway.must("confirm", "--yes")
    gateway.may_be_suspended = False

    await traffic.run(
        traffic.announcement(LENT, "grant", texts[1], LAPSED),
        again := traffic.announcement(ASKING, "consent", question),
    )
    if again.consent:
        await owner.decide(again.consent, allow=False)
    await traffic.replay([job for job in traffic.jobs if job.id in lost][-_REPLAYED:])
    house.tasks.start_soon(house.errands.run)
    return bool(lost or alarm)


async def _lose(house: Household, harm: Harm, backup: Path) -> set[str]:
    """Harm the folder and start again. Returns the lost jobs whose callers have a receipt."""
    records, gateway = house.records, house.gateway
    await house.errands.drop()
    await house.traffic.forget()
    await records.read_audit()
    await records.search_folder()
    before = records.ledger()
    await harm(house, backup)
    house.machine.write_back()
    gateway.may_be_suspended = True
    gateway.start()
    if not await gateway.ready_or_ended():
        # Part of the log was in the database already, and the rest of it makes no whole with that.
        if gateway.status != 1 or "is damaged" not in gateway.log.read_text().splitlines()[-1]:
            raise Crashed(f"after a loss of data, the gateway ended with status {gateway.status}")
        await restore(house, backup)
        gateway.start()
        await gateway.ready()
    house.traffic.remember(after := records.ledger())
    return (before - after) & house.seen.held


async def restore(house: Household, backup: Path) -> None:
    await house.gateway.must("restore", backup)


async def restore_cut_short(house: Household, backup: Path) -> None:
    """It is killed around one of its syncs, and run again."""
    house.machine.dials.steps_to_live = house.random.randint(1, 30)
    if (status := await house.gateway.command("restore", backup, bent=True)) not in (
        0,
        -signal.SIGKILL,
    ):
        raise Crashed(f"a restore ended with status {status}")
    house.machine.repair()
    await restore(house, backup)


async def roll_back(house: Household, backup: Path) -> None:
    await house.gateway.must("suspend", "--data-from", backup)


async def delete_log(house: Household, _: Path) -> None:
    house.records.write_ahead_log.unlink()


async def cut_log(house: Household, _: Path) -> None:
    with house.records.write_ahead_log.open("r+b") as log:
        log.truncate(_somewhere_in_log(house))


async def damage_log(house: Household, _: Path) -> None:
    with house.records.write_ahead_log.open("r+b") as log:
        log.seek(_somewhere_in_log(house))
        log.write(house.random.randbytes(16))


def _somewhere_in_log(house: Household) -> int:
    """SQLite writes its log over and over. Only the frames with the head's salt are live."""
    log = house.records.write_ahead_log.read_bytes()
    page_size, salt = struct.unpack_from(">8xI4x8s", log)
    end = _LOG_HEAD
    while log[end + 8 : end + 16] == salt:
        end += _FRAME_HEAD + page_size
    return house.random.randrange(end)
