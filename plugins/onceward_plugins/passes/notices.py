"""What the owner is told about passes: codes that are not as they should be, and first uses."""

from onceward import Host
from onceward_plugins.notices import Notice, NoticeKind
from onceward_plugins.passes.model import Pass
from onceward_plugins.passes.store import Passes
from onceward_plugins.timeline import has_used_a_code
from onceward_plugins.wording import Words

CODES = NoticeKind(name="code", title="A door code needs your attention")
_AFTER_THE_STAY_MS = 3_600_000


def first_uses(host: Host, passes: Passes) -> NoticeKind:
    """The kind `guest`. A pass that has been used stays so, and is told of once."""
    used: set[str] = set()

    async def is_used(each: Pass) -> bool:
        stored = await host.read(lambda tx: host.grants.get(tx, each.caller))
        if stored and stored.used:
            return True
        return bool(each.codes) and await has_used_a_code(host, each.caller)

    async def current(words: Words) -> list[Notice]:
        now_ms, notices = host.clock.now_ms(), []
        for each in await host.read(passes.all):
            ended_at_ms = min(each.ends_at_ms, each.revoked_at_ms or each.ends_at_ms)
            if not each.starts_at_ms <= now_ms < ended_at_ms + _AFTER_THE_STAY_MS:
                used.discard(each.id)
            elif each.id in used or await is_used(each):
                used.add(each.id)
                text = f"{words.actor(each.caller)} has had its first use."
                notices.append(
                    Notice(key=each.id, text=text, path=f"/passes/{each.id}", cause=each.caller)
                )
        return notices

    return NoticeKind(name="guest", title="A guest's first use", current=current)
