import pytest

from onceward import Service, hookimpl
from onceward_plugins.notices import Notice, NoticeKind
from tests.core.rig import LAMP, PLUG, Rig, grant
from tests.support.inbox import Inbox
from tests.support.waiting import until


class Stranger:
    """A plugin that reports whatever findings and notices a test gives it."""

    onceward_api = 1

    def __init__(self):
        self.findings, self.notices, self.looks = [], [], 0

    @hookimpl
    def register_service(self):
        stranger = self

        async def current(words):
            return stranger.notices

        class Reporter(Service):
            def __init__(self, host, settings):
                super().__init__(host, settings)
                host.contribute(NoticeKind(name="post", title="Post has come", current=current))

            async def findings(self, *, probe):
                stranger.looks += 1
                return list(stranger.findings)

        return Reporter


class Notified(Rig):
    """A gateway whose lamp asks for consent, and whose notices go to `inbox`."""

    def __init__(self, folder, inbox):
        super().__init__(folder)
        self.inbox, self.stranger = inbox, Stranger()
        self.plugins["stranger"] = self.stranger
        self.set_up()

    def set_up(self, settings="", *others):
        grants = grant(LAMP, more="ask = true") + grant(PLUG)
        table = self.inbox.table(self.folder, *others)
        self.configure(f"{grants}[plugins.stranger]\n{table}poll_s = 0.05\n{settings}\n")

    async def looked(self):
        """Wait until whatever holds now has been seen for long enough to be queued."""
        enough = self.stranger.looks + 4
        await until(lambda: self.stranger.looks >= enough)

    async def delivered(self):
        """Every text that the inbox has, once nothing more is owed."""
        await self.looked()
        is_done = "SELECT count(*) = 0 FROM notify_owed WHERE NOT parked"
        await until(lambda: self.host.read(lambda tx: tx.value(is_done)))
        return self.inbox.texts

    def post(self, key, text=None, **more):
        self.stranger.notices.append(Notice(key=key, text=text or key, **more))


@pytest.fixture
def inbox():
    with Inbox() as inbox:
        yield inbox


@pytest.fixture
def rig(tmp_path, inbox):
    return Notified(tmp_path, inbox)
