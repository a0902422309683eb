"""The page of recent jobs. Paging shows each job once, even among those of one millisecond."""

from typing import Annotated

from msgspec import Meta, Struct

from onceward import Host, Stage
from onceward_plugins.console.steps import path_of
from onceward_plugins.console.words import PageWords
from onceward_plugins.http import Page

PAGE_SIZE = 50
_TABS = (
    (None, "All"),
    (Stage.PROVIDER_ACCEPTED, "Accepted"),
    (Stage.EDGE_REJECTED, "Refused"),
    (Stage.UNKNOWN, "Unknown"),
    (Stage.PROVIDER_REJECTED, "Provider refused"),
)


class JobFilter(Struct, frozen=True):
    """Which stage to list, and the job id before which the page starts."""

    stage: Stage | None = None
    before: Annotated[str, Meta(max_length=500)] | None = None


class JobPages:
    """The handler of the list of jobs."""

    def __init__(self, host: Host) -> None:
        self._host = host

    async def show(self, query: JobFilter) -> Page:
        """One page of jobs, newest first."""
        jobs = await self._host.history.receipts(
            limit=PAGE_SIZE + 1, stage=query.stage, before=query.before
        )
        return Page(
            "console/jobs.html",
            jobs=jobs[:PAGE_SIZE],
            words=await PageWords.now(self._host),
            path_of=path_of,
            tabs=_TABS,
            stage=query.stage,
            has_older=len(jobs) > PAGE_SIZE,
        )
