"""A process that reads users' files for the API, so that a parser's crash costs one request."""

import logging
import os
import signal
import sys
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing.connection import Connection
from multiprocessing.reduction import recv_handle
from typing import IO

from core.errors import FairSPError, StorageFullError, is_out_of_space
from core.ingest.preview import Preview, preview
from core.jobs.scoring.run import FileFields, predict_table
from core.limits import Limits
from core.logs import configure_logging, log_context
from core.model.runtime import Model

log = logging.getLogger("fairsp.scorer")
_open_model = lru_cache(maxsize=4)(Model)


@dataclass(frozen=True)
class Scoring:
    model: bytes
    fields: FileFields

    def run(self, order: "Order", table: IO[bytes], result: IO[bytes]) -> list[str]:
        """Write CSV to `result`, and return any warnings."""
        model = _open_model(self.model, order.threads)
        return predict_table(model, table, self.fields, order.limits, result)


@dataclass(frozen=True)
class Previewing:
    column_names: str | None

    def run(self, order: "Order", table: IO[bytes], result: IO[bytes]) -> Preview:
        return preview(table, self.column_names, order.limits)


@dataclass(frozen=True)
class Order:
    """Once it is taken, two open files follow: the table, and one for the result."""

    work: Scoring | Previewing
    limits: Limits
    threads: int
    log_context: dict[str, str] | None


def _score(order: Order, table: int, result: int) -> object:
    """What the work returns, or the error."""
    log_context.set(order.log_context)
    try:
        with os.fdopen(table, "rb") as file, os.fdopen(result, "wb") as output:
            return order.work.run(order, file, output)
    except FairSPError as error:
        return error
    except MemoryError:
        return MemoryError()
    except BaseException as error:  # A panic in polars is no Exception.
        if is_out_of_space(error):
            return StorageFullError("The service's disk is full. Nothing was stored.")
        log.exception("scoring crashed")
        return FairSPError("Internal error. The service's log has it under this request's id.")


def serve(connection: Connection) -> None:
    """Until the API closes the connection. A signal to both must not cut its last request short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    # What a native library prints as it fails may quote a cell.
    configure_logging(os.fdopen(os.dup(2), "w"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    while True:
        order = connection.recv()
        connection.send("taken")
        connection.send(_score(order, recv_handle(connection), recv_handle(connection)))


def main() -> None:
    serve(Connection(int(sys.argv[1])))
