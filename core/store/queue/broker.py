"""The Celery broker. A message names no job: it only wakes a worker to look in the database."""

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

QUEUE, WAKE_TASK = "fairsp", "fairsp.work"
_SQLITE = "sqla+sqlite:///"
_MOST_WAKES = 64

SqlTransport.polling_interval = 0.025  # As a transport option, this raises TypeError.


def _checking_certificates(url: str) -> str:
    """Celery accepts any certificate for `rediss://`, unless the URL says otherwise."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    query = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    return parts._replace(query=urlencode(query, safe="/")).geturl()


def make_celery(url: str, **options: Any) -> Celery:
    # These would override our settings, and are meant for some other program.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    celery = Celery("fairsp", broker=_checking_certificates(url), set_as_current=False)
    celery.conf.update(
        task_default_queue=QUEUE, task_ignore_result=True, accept_content=["json"], **options
    )
    return celery


class Broker:
    """The publishing side. It gives up within two seconds, even on a frozen Redis."""

    def __init__(self, url: str) -> None:
        self._file = url.removeprefix(_SQLITE) if url.startswith(_SQLITE) else None
        timeouts = {} if self._file else {"socket_timeout": 1, "socket_connect_timeout": 1}
        self._celery = make_celery(
            url, task_publish_retry=False, broker_transport_options={"max_retries": 0, **timeouts}
        )

    @contextmanager
    def _connect(self) -> Iterator[Any]:
        try:
            with self._celery.connection_for_write() as connection:
                channel: Any = connection.default_channel
                with closing(channel.session if self._file else channel):
                    yield connection
        except Exception as error:  # Each transport raises its own client library's errors.
            raise UnavailableError("The job broker does not answer. Try again shortly.") from error

    def waiting(self) -> int:
        """The number of messages that no worker has taken. Also declares the queue."""
        with self._connect() as connection:
            return int(connection.default_channel.queue_declare(QUEUE).message_count)

    def wake(self, workers: int = 1) -> None:
        with self._connect() as connection:
            for _ in range(min(workers, _MOST_WAKES)):
                self._celery.send_task(WAKE_TASK, connection=connection)

    def set_up(self) -> None:
        """Create the embedded broker's tables, which fails if two processes try at once."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as connection:
                use_write_ahead_log(connection)
            self.waiting()

    def forget_delivered(self) -> None:
        """The embedded broker keeps every message unless it is told otherwise."""
        if self._file:
            with closing(sqlite3.connect(self._file)) as connection, connection:
                connection.execute("DELETE FROM kombu_message WHERE NOT visible")
