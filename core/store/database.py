"""Connect to Postgres or SQLite, and migrate it."""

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

_LOCK = 0x46616972
_POSTGRES_DISK_FULL = "53100"
_END_IF_FROZEN = "SET LOCAL idle_in_transaction_session_timeout = '10s'"
"""A frozen process must not keep the locks of a transaction that it left open."""


class Clock(FunctionElement[float]):
    """Seconds since 1970 on the database's clock, the one that every machine agrees on."""

    type = Double()
    inherit_cache = True


@compiles(Clock, "postgresql")
def _postgres_clock(*_: Any, **__: Any) -> str:
    return "extract(epoch from clock_timestamp())"


@compiles(Clock, "sqlite")
def _sqlite_clock(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


class Seconds(FunctionElement[float]):
    """A timestamp column as a number of seconds, to take differences of."""

    type = Double()
    inherit_cache = True


@compiles(Seconds, "postgresql")
def _postgres_seconds(element: Seconds, compiler: Any, **options: Any) -> str:
    return f"extract(epoch from {compiler.process(element.clauses, **options)})"


@compiles(Seconds, "sqlite")
def _sqlite_seconds(element: Seconds, compiler: Any, **options: Any) -> str:
    return f"(julianday({compiler.process(element.clauses, **options)}) * 86400)"


def _to_json(value: Any) -> str:
    """JSONB holds no NUL. Escaped backslashes are set apart, since text may spell that escape."""
    pieces = json.dumps(value, allow_nan=False).split(r"\\")
    return r"\\".join(piece.replace(r"\u0000", r"\ufffd") for piece in pieces)


def use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Lets readers and a writer overlap. SQLite does not wait for the lock that this takes."""
    for _ in range(100):
        try:
            connection.execute("PRAGMA journal_mode = WAL")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            time.sleep(0.05)
        else:
            return


def _configure_sqlite(connection: sqlite3.Connection, _: object) -> None:
    use_write_ahead_log(connection)
    connection.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON")


class Database:
    def __init__(self, url: str) -> None:
        self.is_sqlite = make_url(url).get_backend_name() == "sqlite"
        # Nothing may outlast a transaction, since a pooler may give the next one another server.
        postgres = {"connect_timeout": 2, "tcp_user_timeout": 10_000, "prepare_threshold": None}
        self.engine = create_engine(
            url,
            connect_args={"timeout": 15} if self.is_sqlite else postgres,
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
        with self.transaction() as session:
            session.execute(text("SELECT 1 FROM projects LIMIT 1"))

    def forget_erased(self) -> None:
        """SQLite's log keeps erased rows until it is emptied."""
        if self.is_sqlite:
            with self.transaction() as session:
                session.execute(text("PRAGMA wal_checkpoint(TRUNCATE)"))

    @contextmanager
    def exclusively(self) -> Iterator[Session]:
        with self.transaction() as session:
            take_lock(session)
            yield session


def take_lock(session: Session) -> None:
    """Call it first in a transaction, and no other that does so overlaps it, in any process."""
    is_sqlite = session.get_bind().dialect.name == "sqlite"
    lock = "BEGIN IMMEDIATE" if is_sqlite else f"SELECT pg_advisory_xact_lock({_LOCK})"
    session.execute(text(lock))


def migrate(session: Session) -> None:
    config = Config(attributes={"connection": session.connection()})
    config.set_main_option("script_location", "migrations:.")
    stored = MigrationContext.configure(session.connection()).get_current_revision()
    known = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    if stored and stored not in known:
        raise FormatError(
            f"The database is at revision {stored!r}, and this release knows revisions up to "
            f"{known[0]}. Upgrade FairSP."
        )
    command.upgrade(config, "head")
