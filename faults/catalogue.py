"""The faults that a campaign causes, and how often for each seed."""

from functools import partial
from typing import NamedTuple

from faults import losses, strikes, upkeep
from faults.strikes import Strike


class Fault(NamedTuple):
    name: str
    strike: Strike
    times: int
    kills: bool = False


def _kill(name: str, strike: Strike, times: int) -> Fault:
    return Fault(name, strike, times, kills=True)


def _loss(name: str, harm: losses.Harm, times: int) -> Fault:
    return _kill(name, partial(losses.go_back, harm=harm), times)


_on_bad_disk, _unanswered = strikes.kill_on_bad_disk, strikes.unanswered_device

FAULTS = (
    _kill("kill at a random moment", strikes.kill_at_random, 16),
    _kill("kill before a sync", partial(strikes.kill_at_sync, after=False), 12),
    _kill("kill after a sync", partial(strikes.kill_at_sync, after=True), 12),
    _kill("kill during a call", strikes.kill_in_call, 12),
    _kill("kill as a receipt leaves", strikes.kill_at_receipt, 8),
    _kill("kill during recovery", strikes.kill_in_recovery, 5),
    _kill("kill before MQTT answers", partial(_unanswered, name="plugs", kill=True), 5),
    _kill("kill before ESPHome answers", partial(_unanswered, name="porch", kill=True), 5),
    _kill("power cut before a sync", strikes.power_cut_at_sync, 12),
    _kill("power cut during a call", strikes.power_cut_in_call, 10),
    _kill("power cut, back in 1970", strikes.power_cut_without_clock, 3),
    _kill("kill on a full disk", partial(_on_bad_disk, spoil=strikes.full_disk), 3),
    _kill("kill while syncs fail", partial(_on_bad_disk, spoil=strikes.failing_sync), 4),
    Fault("SIGTERM", strikes.terminate, 4),
    Fault("full disk", strikes.full_disk, 6),
    Fault("syncs fail for a while", strikes.failing_sync, 6),
    Fault("one sync fails", strikes.one_failing_sync, 12),
    Fault("clock steps back", strikes.clock_back, 6),
    Fault("clock steps ahead", strikes.clock_ahead, 6),
    Fault("provider restarts", strikes.provider_restart, 8),
    Fault("provider acts, then fails", strikes.provider_error, 8),
    Fault("call arrives after its timeout", strikes.late_delivery, 3),
    Fault("provider connection cut", partial(strikes.cut, name="provider"), 8),
    Fault("broker connection cut", partial(strikes.cut, name="broker"), 8),
    Fault("HTTP connection cut", partial(strikes.cut, name="http"), 10),
    Fault("MQTT answer lost", partial(_unanswered, name="plugs", kill=False), 6),
    Fault("ESPHome answer lost", partial(_unanswered, name="porch", kill=False), 6),
    Fault("plugs' broker restarts", partial(strikes.device_restart, name="plugs"), 3),
    Fault("ESPHome device restarts", partial(strikes.device_restart, name="porch"), 3),
    Fault("Cloud's broker restarts", strikes.broker_restart, 4),
    Fault("Cloud restarts", strikes.cloud_restart, 3),
    Fault("reload", partial(upkeep.reload, kill=False), 5),
    Fault("reload of a mistake", upkeep.reload_with_mistake, 3),
    _kill("reload, and a kill", partial(upkeep.reload, kill=True), 3),
    Fault("rename", partial(upkeep.rename, kill=False), 4),
    _kill("rename, and a kill", partial(upkeep.rename, kill=True), 3),
    Fault("pruning of old jobs", partial(upkeep.prune, kill=False), 2),
    _kill("pruning, and a kill", partial(upkeep.prune, kill=True), 2),
    _loss("restore of a backup", losses.restore, 3),
    _loss("restore cut short", losses.restore_cut_short, 2),
    _loss("rollback, then suspend", losses.roll_back, 2),
    _loss("log deleted", losses.delete_log, 2),
    _loss("log cut short", losses.cut_log, 2),
    _loss("log damaged", losses.damage_log, 2),
)
