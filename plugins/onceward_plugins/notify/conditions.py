"""Gathers what holds now: requests for consent, unknown outcomes, findings and plugins' own kinds.

A condition keeps its key while it holds, however its words change.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import NamedTuple

import anyio

from onceward import Finding, Host, Stage, log_fault
from onceward_plugins.http import Web
from onceward_plugins.notices import Notice, NoticeKind
from onceward_plugins.notify.settings import NotifySettings
from onceward_plugins.wording import Words

_MAX_PER_KIND = 200
_ASK_S = 30
_UNKNOWN_FOR_MS = 24 * 3_600_000
_UNKNOWN_SHOWN = 40
_FINDING = NoticeKind(name="finding", title="Something needs your attention")
_DOWN = NoticeKind(name="down", title="A connection stays down")
# Numbers, and the words of dates and spans that come and go with them.
_CHANGING = re.compile(
    r"\w*\d\w*|\b(?:(?:second|minute|hour|day|week|month|year)s?|ms|s|min|h|[ap]m|[kmg]b"
    r"|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|today|yesterday"
    r"|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?|is|are|has|have|was|were)\b|s\b"
)


class Condition(NamedTuple):
    """A notice with its kind, and how long it must hold before the owner is told."""

    kind: NoticeKind
    notice: Notice
    settles_s: float = 0
    seen_at_s: float = 0
    """When it was last looked for, by a clock that never stands still."""


class Conditions:
    """Asks each source. One that fails is logged once, and what it last said stands."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._own = (
            NoticeKind(name="consent", title="Someone asks for consent", current=self._consents),
            NoticeKind(name="unknown", title="An outcome is unknown", current=self._unknown),
        )
        self._told: dict[NoticeKind, list[Notice]] = {}
        self._failing: set[NoticeKind] = set()
        self._found: list[Finding] = []
        self._found_at_s = 0.0

    @property
    def kinds(self) -> Mapping[str, NoticeKind]:
        """Every kind, by name."""
        every = (*self._host.contributions(NoticeKind), *self._own, _DOWN, _FINDING)
        return {kind.name: kind for kind in every}

    async def look_at_jobs(self) -> None:
        """Ask about what jobs have left behind, which is cheap and cannot wait."""
        await self._ask(*self._own)

    async def look_at_plugins(self) -> None:
        """Ask every plugin."""
        await self._ask(*self._host.contributions(NoticeKind))
        self._found = await self._host.findings()
        self._found_at_s = anyio.current_time()

    def holding(self, settings: NotifySettings) -> list[Condition]:
        """What was last seen, of the kinds that the owner wants."""
        told = [Condition(kind, each) for kind, notices in self._told.items() for each in notices]
        found = islice(self._from_findings(settings), 5 * _MAX_PER_KIND)
        return [each for each in (*told, *found) if each.kind.name not in settings.drop]

    async def _ask(self, *kinds: NoticeKind) -> None:
        words = await Words.now(self._host)
        for kind in kinds:
            try:
                with anyio.fail_after(_ASK_S):
                    current = await kind.current(words) if kind.current else ()
                self._told[kind] = list(islice(current, _MAX_PER_KIND))
                self._failing.discard(kind)
            except Exception as error:
                if kind not in self._failing:
                    log_fault(f"The kind of notice {kind.name}", error)
                self._failing.add(kind)

    async def _consents(self, words: Words) -> Iterator[Notice]:
        has_console = self._host.find(Web) is not None
        return (
            Notice(
                key=each.id,
                text=f"{words.consent(each)} Answer by {words.time(each.lapses_at_ms)}"
                + ("." if has_console else f", with: onceward consents allow {each.id}"),
                path=f"/consents/{each.id}",
                cause=each.caller,
                fleeting=True,
            )
            for each in reversed(await self._host.consents.all())
            if each.state == "pending"
        )

    async def _unknown(self, words: Words) -> list[Notice]:
        since_ms = self._host.clock.now_ms() - _UNKNOWN_FOR_MS
        jobs = await self._host.history.receipts(
            limit=_UNKNOWN_SHOWN, stage=Stage.UNKNOWN, since_ms=since_ms
        )
        notices = []
        for job in reversed(jobs):
            wish = words.action(job.capability, job.target, job.arguments)
            text = (
                f"{words.job(job) or words.asked(job, f'to {wish}')} That was on "
                f"{words.time(job.received_at_ms or 0)}. It may or may not have happened, and it "
                "will not be sent again. Check the device."
            )
            notices.append(
                Notice(key=job.job_id, text=text, path="/jobs?stage=unknown", cause=job.caller)
            )
        return notices

    def _from_findings(self, settings: NotifySettings) -> Iterator[Condition]:
        kinds = self.kinds
        alike = defaultdict(list)
        for finding in self._found:
            if finding.kind == "unknown":  # Each such job has a notice of its own.
                continue
            kind, key = kinds.get(finding.kind, _FINDING), _key(finding)
            # Findings that differ only by a number, such as a slot's, can be told apart only by
            # how many there are. So a further one repeats them all.
            alike[key].append(finding.detail)
            text = f"{finding.subject}: {' '.join(alike[key])} {finding.advice}"
            notice = Notice(
                key=f"{key} {len(alike[key])}",
                text=text.replace("`", ""),
                cause=finding.subject,
                fleeting=finding.subject == self._host.name,
            )
            settles_s = settings.down_s if kind is _DOWN else settings.poll_s
            yield Condition(kind, notice, settles_s, self._found_at_s)


def _key(finding: Finding) -> str:
    """A finding's steady words. After its first sentence, one with a kind tells only progress."""
    words = finding.detail.partition(". ")[0] if finding.kind else finding.detail
    if finding.kind == _DOWN.name:  # Whatever the latest reason, it is the same outage.
        words = ""
    steady = re.findall(r"\w+", _CHANGING.sub("", words.lower()))
    return repr((finding.subject, finding.level, finding.kind, steady))
