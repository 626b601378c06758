"""Wake workers through the Celery broker.

A message names no job: it only tells a worker to look for one in the database. The broker is Redis,
or a SQLite file when the service runs embedded on one machine.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from kombu.transport.sqlalchemy import Transport as SqlTransport

from core.errors import UnavailableError
from core.store.database import use_write_ahead_log

QUEUE = "fairsp"
"""The name of the one Celery queue."""
WAKE_TASK = "fairsp.work"
"""The name of the one Celery task, which makes a worker run jobs until none is left."""
_SQLITE_PREFIX = "sqla+sqlite:///"
"""The start of an embedded broker's URL. The path of its file follows."""
_MAX_WAKE_MESSAGES = 64
"""The most messages that one call of `wake` sends. A woken worker goes on until no job is left, so
a large experiment does not need a message for each run."""

SqlTransport.polling_interval = 0.025  # As a transport option, this raises TypeError.


def _with_certificate_check(url: str) -> str:
    """Return the URL with the server's certificate required, if it is a `rediss://` URL.

    Celery would otherwise accept any certificate. A choice that the URL already makes is kept.
    """
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    return parts._replace(query=urlencode(query, safe="/")).geturl()


def make_celery(url: str, **options: Any) -> Celery:
    """Return a Celery application for this broker, with any further Celery settings.

    It also removes every `CELERY_` variable from this process's environment.
    """
    # These would override our settings, and are meant for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    celery = Celery("fairsp", broker=_with_certificate_check(url), set_as_current=False)
    celery.conf.update(
        task_default_queue=QUEUE, task_ignore_result=True, accept_content=["json"], **options
    )
    return celery


class Broker:
    """The sending side of the broker. It gives up within two seconds, even on a frozen Redis."""

    def __init__(self, url: str) -> None:
        self._sqlite_file = (
            url.removeprefix(_SQLITE_PREFIX) if url.startswith(_SQLITE_PREFIX) else None
        )
        timeouts = {} if self._sqlite_file else {"socket_timeout": 1, "socket_connect_timeout": 1}
        self._celery = make_celery(
            url, task_publish_retry=False, broker_transport_options={"max_retries": 0, **timeouts}
        )

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        """Yield a connection to the broker, and turn any failure into UnavailableError."""
        try:
            with self._celery.connection_for_write() as connection:
                channel: Any = connection.default_channel
                with closing(channel.session if self._sqlite_file else channel):
                    yield connection
        except Exception as error:  # Each transport raises its own client library's errors.
            raise UnavailableError("The job broker does not answer. Try again shortly.") from error

    def count_waiting(self) -> int:
        """Return how many messages no worker has taken yet. This also declares the queue."""
        with self._connect() as connection:
            return int(connection.default_channel.queue_declare(QUEUE).message_count)

    def wake(self, workers: int = 1) -> None:
        """Send messages to wake this many worker processes."""
        with self._connect() as connection:
            for _ in range(min(workers, _MAX_WAKE_MESSAGES)):
                self._celery.send_task(WAKE_TASK, connection=connection)

    def set_up(self) -> None:
        """Create the embedded broker's tables.

        Hold a lock while calling this, because it fails if two processes try at once.
        """
        if self._sqlite_file:
            with closing(sqlite3.connect(self._sqlite_file)) as connection:
                use_write_ahead_log(connection)
            self.count_waiting()

    def forget_delivered(self) -> None:
        """Delete the embedded broker's delivered messages, which it would keep for ever."""
        if self._sqlite_file:
            with closing(sqlite3.connect(self._sqlite_file)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")
