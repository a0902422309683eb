"""What the owner should know about the grants: those that cannot work, or may surprise.

A grant that has ended needs nobody's attention, and gets none.
"""

from collections.abc import Iterator

import msgspec

from onceward.authority import pins
from onceward.authority.succession import FILE_GRANTS
from onceward.authority.targets import resolve
from onceward.errors import Refusal
from onceward.jobs.unusable import takes_no_such_job, unusable
from onceward.model.health import Finding
from onceward.model.target import Target
from onceward.runtime.gateway import Gateway
from onceward.store.transaction import Transaction

_CALLERS_NAMED = 5
_UPDATE = (
    "Update the grants of {whose}. To keep the count of one in the file, give it a `name` and "
    "reload first."
)
_PINS_IN_USE = """
    SELECT target, identity, members, json_group_array(DISTINCT who)
    FROM grants CROSS JOIN grant_sets ON id = set_id
    WHERE ends_at_ms IS NULL OR ends_at_ms > ?
    GROUP BY target, identity, members
"""
_WITHHELD = """
    SELECT capability, for_built_in IS NULL, json_group_array(DISTINCT who)
    FROM grants CROSS JOIN grant_sets ON id = set_id
    WHERE withheld AND (ends_at_ms IS NULL OR ends_at_ms > ?)
    GROUP BY 1, 2
"""


async def target_findings(gateway: Gateway) -> list[Finding]:
    """Granted names that have changed or call for care, and the file's grants that are no use."""
    registry = gateway.registry

    def check(tx: Transaction) -> list[Finding]:
        found = []
        for name, identity, members, callers in tx.rows(_PINS_IN_USE, tx.now_ms):
            provider = registry.providers.get(name.partition("/")[0])
            if not (provider and provider.ready):
                continue
            held = identity and provider.find(identity.partition("/")[2])
            try:
                resolved = resolve(registry.providers, name)
                if identity not in (None, resolved.identity):
                    raise pins.replaced(name, identity, resolved)
                pins.check_members(name, members if identity else resolved.member_ids, resolved)
            except Refusal as refusal:
                detail, whose = refusal.detail, _some(msgspec.json.decode(callers))
                if held and refusal.code == "TARGET_NOT_FOUND":
                    detail = f"It is now named {held.name}, and its grants have followed it."
                elif held and name.partition("/")[2] not in (held.name, f"#{held.id}"):
                    detail += f" Until then, {whose} can still operate it as {held.name}."
                if refusal.code == "TARGET_REPLACED":
                    advice = f"Or else take it out of the grants of {whose}."
                    found.append(Finding("warning", name, detail, advice, "replaced"))
                else:
                    found.append(Finding("warning", name, detail, _UPDATE.format(whose=whose)))
            else:
                found += _to_beware_of(name, resolved.target)
        for stored in gateway.grants.all(tx, FILE_GRANTS):
            found += unusable(registry, stored, tx.now_ms, gateway.time_zone)
        return [*found, *_withheld(tx)]

    return list(dict.fromkeys(await gateway.database.read(check)))


def dormant_findings(gateway: Gateway) -> Iterator[Finding]:
    """The capabilities that the file grants and that no plugin provides."""
    grants = [grant for each in gateway.setup.grant_sets for grant in each.grants]
    for missing in sorted({each.capability for each in grants} - {*gateway.registry.capabilities}):
        yield Finding(
            "warning",
            missing,
            "No working plugin provides it, so its grants lie dormant. They keep their devices "
            "and their counts.",
            "Repair the plugin that failed, or correct `capability`.",
        )


def _withheld(tx: Transaction) -> Iterator[Finding]:
    for capability, is_in_doubt, callers in tx.rows(_WITHHELD, tx.now_ms):
        whose = _some(msgspec.json.decode(callers))
        if is_in_doubt:
            cause, advice = "A plugin that failed to load may provide it", "Repair or disable that."
        else:
            cause = "It is built in now, and was another plugin's when it was granted"
            advice = "Restore that plugin. Or remove the grants, reload, and grant it again."
        yield Finding(
            "warning", capability, f"{cause}, so the grants of {whose} lie dormant.", advice
        )


def _to_beware_of(name: str, target: Target) -> Iterator[Finding]:
    if target.excluded:
        yield takes_no_such_job(name, target.excluded)
    elif target.caution:
        advice = "Keep the grant only if that is what you want."
        yield Finding("warning", name, target.caution, advice)


def _some(callers: list[str]) -> str:
    more = len(callers) - _CALLERS_NAMED
    return ", ".join(sorted(callers)[:_CALLERS_NAMED]) + f" and {more} more" * (more > 0)
