"""Connect to Postgres or SQLite, run transactions on it, and migrate its schema."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Double, create_engine, event, exc, make_url, text
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.orm import Session
from sqlalchemy.sql.expression import FunctionElement

from core.errors import FormatError, StorageFullError, UnavailableError

_ADVISORY_LOCK_ID = 0x46616972
"""The number of the Postgres lock that `take_lock` takes. Any would do; this spells "Fair"."""
_POSTGRES_DISK_FULL = "53100"
"""The SQLSTATE code with which Postgres reports a full disk."""
_WAL_ATTEMPTS = 100
"""How many times to try switching SQLite to its write-ahead log while another process has it
locked. With the pause below, that allows about five seconds."""
_WAL_RETRY_SECONDS = 0.05
"""The pause between those attempts."""
_END_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
"""The statement that makes Postgres end a transaction that stays idle, so that a frozen process
cannot keep its locks."""


class Clock(FunctionElement[float]):
    """A SQL expression for the current time, in seconds since 1970.

    It reads the database's clock, which is the one clock that every machine agrees on.
    """

    type = Double()
    inherit_cache = True


@compiles(Clock, "postgresql")
def _postgres_clock(*_: Any, **__: Any) -> str:
    """Return the SQL for `Clock` in Postgres."""
    return "extract(epoch from clock_timestamp())"


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    """Return the SQL for `Clock` in SQLite. The year 1970 began on Julian day 2440587.5."""
    return "((julianday('now') - 2440587.5) * 86400)"


class Seconds(FunctionElement[float]):
    """A SQL expression that turns a timestamp column into seconds.

    Its origin depends on the database, so only differences have a meaning.
    """

    type = Double()
    inherit_cache = True


@compiles(Seconds, "postgresql")
def _postgres_seconds(element: Seconds, compiler: Any, **options: Any) -> str:
    """Return the SQL for `Seconds` in Postgres."""
    return f"extract(epoch from {compiler.process(element.clauses, **options)})"


@compiles(Seconds, "sqlite")
def _sqlite_seconds(element: Seconds, compiler: Any, **options: Any) -> str:
    """Return the SQL for `Seconds` in SQLite."""
    return f"(julianday({compiler.process(element.clauses, **options)}) * 86400)"


def _to_json(value: Any) -> str:
    """Serialize a value for a JSON column, with U+FFFD in place of each NUL character.

    Postgres's JSONB cannot hold NUL. The text is first split at escaped backslashes, so that a
    string which merely spells out the escape for NUL is left alone.
    """
    pieces = json.dumps(value, allow_nan=False).split(r"\\")
    return r"\\".join(piece.replace(r"\u0000", r"\ufffd") for piece in pieces)


def use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch a SQLite database to its write-ahead log, which lets readers and a writer overlap.

    SQLite does not wait for the lock that the switch needs, so this retries while it is busy.
    """
    for _ in range(_WAL_ATTEMPTS):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(_WAL_RETRY_SECONDS)
        else:
            return


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    """Make a new SQLite connection enforce foreign keys and overwrite the rows it deletes."""
    use_write_ahead_log(connection)
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")


class Database:
    """A pool of connections to the service's database."""

    def __init__(self, url: str) -> None:
        self.is_sqlite = make_url(url).get_backend_name() == "sqlite"
        # Prepared statements are off. They outlast a transaction, and a pooler such as PgBouncer
        # may send the next transaction over another connection.
        postgres_options = {
            "connect_timeout": 2,
            "tcp_user_timeout": 10_000,
            "prepare_threshold": None,
        }
        self.engine = create_engine(
            url,
            connect_args={"timeout": 15} if self.is_sqlite else postgres_options,
            pool_pre_ping=not self.is_sqlite,
            pool_size=10,
            max_overflow=30,
            hide_parameters=True,
            json_serializer=_to_json,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    @contextmanager
    def transaction(self) -> Iterator[Session]:
        """Yield a session that commits when the block ends, or rolls back if it raises.

        A full disk raises StorageFullError, and an outage UnavailableError.
        """
        try:
            with Session(self.engine, expire_on_commit=False) as session, session.begin():
                if not self.is_sqlite:
                    session.connection().exec_driver_sql(_END_IF_FROZEN)
                yield session
        except (
            exc.OperationalError,
            exc.InterfaceError,
            exc.InternalError,
            exc.TimeoutError,
        ) as error:
            cause = getattr(error, "orig", None)
            if (
                getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
                or getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL
            ):
                raise StorageFullError("The database's disk is full.") from error
            raise UnavailableError("The database does not answer. Try again shortly.") from error

    def check(self) -> None:
        """Raise UnavailableError unless the database answers a query."""
        with self.transaction() as session:
            session.execute(text("SELECT 1 FROM projects LIMIT 1"))

    def forget_erased(self) -> None:
        """Empty SQLite's write-ahead log, which would otherwise keep copies of erased rows."""
        if self.is_sqlite:
            with self.transaction() as session:
                session.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))

    @contextmanager
    def exclusively(self) -> Iterator[Session]:
        """Yield a transaction that holds the service-wide lock of `take_lock`."""
        with self.transaction() as session:
            take_lock(session)
            yield session


def take_lock(session: Session) -> None:
    """Take the service-wide lock, and hold it until the transaction ends.

    Call it first in a transaction. No two transactions that do so overlap, in any process.
    """
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    lock = "BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_ADVISORY_LOCK_ID})"
    session.execute(text(lock))


def migrate(session: Session) -> None:
    """Upgrade the schema to the newest revision. Refuse a database from a later release."""
    config = Config(attributes={"connection": session.connection()})
    config.set_main_option("script_location", "migrations:.")
    stored_revision = MigrationContext.configure(session.connection()).get_current_revision()
    known_revisions = [
        script.revision for script in ScriptDirectory.from_config(config).walk_revisions()
    ]
    if stored_revision and stored_revision not in known_revisions:
        raise FormatError(
            f"The database is at revision {stored_revision!r}, and this release knows revisions "
            f"up to {known_revisions[0]}. Upgrade FairSP."
        )
    command.upgrade(config, "head")
