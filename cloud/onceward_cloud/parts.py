"""The parts that one process holds of a Cloud."""

from anyio.abc import TaskGroup
from sqlalchemy import Connection

from onceward_cloud.keys import Keys
from onceward_cloud.logins import Logins
from onceward_cloud.offers import Offers
from onceward_cloud.outlet import Outlet
from onceward_cloud.settings import CloudSettings
from onceward_cloud.store.database import Database
from onceward_cloud.store.migrations import migrate
from onceward_cloud.worker.leases import add_shards


class Parts:
    """A process's operations and its worker share one of each."""

    def __init__(self, settings: CloudSettings, tasks: TaskGroup) -> None:
        self.settings = settings
        self.database = Database(settings.database)
        self.keys = Keys(settings.key_file)
        self.outlet = Outlet(settings.broker, tasks)
        self.logins = Logins(settings.broker, self.keys, self.outlet)
        self.offers = Offers(settings, self.database, self.keys, self.outlet)

    def prepare(self, db: Connection) -> None:
        migrate(db)
        self.keys.prepare(db)
        add_shards(db, self.settings.shards)
