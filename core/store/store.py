"""One object that holds a process's connections to the database, the broker and file storage."""

from core.store import keys
from core.store.database import Database, migrate
from core.store.files import Files
from core.store.queue.broker import Broker
from core.store.settings import Settings


class Store:
    """The settings, and the three dependencies that every API or worker process connects to."""

    def __init__(self, settings: Settings) -> None:
        settings.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.settings = settings
        self.database = Database(settings.database_url)
        self.broker = Broker(settings.broker_url)
        self.files = Files(settings.storage_url)
        self.checks = {
            "database": self.database.check,
            "broker": self.broker.count_waiting,
            "storage": self.files.check,
        }
        """For each dependency, a quick call that raises an error if it does not answer."""

    def set_up(self) -> None:
        """Migrate the database, and create the default project and the broker's tables.

        It is safe to call from many processes at once.
        """
        with self.database.exclusively() as session:
            migrate(session)
            keys.ensure_project(session, keys.DEFAULT_PROJECT)
            self.broker.set_up()
