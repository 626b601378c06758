"""The code of a scoring process: a child of the API that parses users' files.

It scores a file's rows with a model, or previews or inspects the file. A parser's crash here costs
one request, and not the whole API.
"""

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
from core.ingest.inspection import Inspection, InspectionFields, inspect_file
from core.ingest.preview import Preview, preview
from core.jobs.scoring.file import predict_table
from core.jobs.scoring.request import FileFields
from core.limits import Limits
from core.logs import configure_logging, log_context
from core.model.runtime import Model

log = logging.getLogger("fairsp.scorer")
_open_model = lru_cache(maxsize=4)(Model)
"""Load a model from its file's content, and keep the last few for reuse."""


@dataclass(frozen=True)
class Scoring:
    """The work of scoring every row of a table with a model."""

    model: bytes
    """The content of the model's ONNX file."""
    fields: FileFields
    """The request's options for reading the table and writing the scores."""

    def run(self, order: "Order", table: IO[bytes], result: IO[bytes]) -> list[str]:
        """Write the predictions to `result` as CSV, and return any warnings."""
        model = _open_model(self.model, order.threads)
        return predict_table(model, table, self.fields, order.limits, result)


@dataclass(frozen=True)
class Previewing:
    """The work of describing a table's columns, which the console shows before upload."""

    column_names: str | None
    """The columns' names, separated by commas, for a file with no header row."""

    def run(self, order: "Order", table: IO[bytes], result: IO[bytes]) -> Preview:
        """Return the table's preview. Nothing is written to `result`."""
        return preview(table, self.column_names, order.limits)


@dataclass(frozen=True)
class Inspecting:
    """The work of finding what an upload of a table would find, and ask."""

    fields: InspectionFields
    """The upload's fields."""

    def run(self, order: "Order", table: IO[bytes], result: IO[bytes]) -> Inspection:
        """Return the table's columns and findings. Nothing is written to `result`."""
        return inspect_file(table, self.fields, order.limits)


Work = Scoring | Previewing | Inspecting
"""What a scoring process can be asked to do."""


@dataclass(frozen=True)
class Order:
    """The message that gives a scoring process one piece of work.

    Once the process confirms it, two open files follow: the table, and one for the result.
    """

    work: Work
    limits: Limits
    """The limits on the table's size."""
    threads: int
    log_context: dict[str, str] | None
    """The fields, such as the request's id, to add to anything that is logged."""


def _carry_out(order: Order, table_descriptor: int, result_descriptor: int) -> object:
    """Do an order's work on two open files, and return its result or the error to raise."""
    log_context.set(order.log_context)
    try:
        with (
            os.fdopen(table_descriptor, "rb") as file,
            os.fdopen(result_descriptor, "wb") as output,
        ):
            return order.work.run(order, file, output)
    except FairSPError as error:
        return error
    except MemoryError:
        return MemoryError()
    except BaseException as error:  # A panic in polars does not derive from Exception.
        if is_out_of_space(error):
            return StorageFullError("The service's disk is full. Nothing was stored.")
        log.exception("scoring crashed")
        return FairSPError("Internal error. The service's log has it under this request's id.")


def serve(connection: Connection) -> None:
    """Carry out orders one at a time, until the API closes the connection.

    SIGINT and SIGTERM are ignored, so that a signal sent to both the API and this process does not
    cut the last request short.
    """
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
    # Log to a copy of standard error, and discard the original: what a native library prints as it
    # fails may quote a cell of the user's table.
    configure_logging(os.fdopen(os.dup(2), "w"))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    while True:
        order = connection.recv()
        connection.send("taken")
        connection.send(_carry_out(order, recv_handle(connection), recv_handle(connection)))


def main() -> None:
    """Serve the connection whose file descriptor is the first command-line argument."""
    serve(Connection(int(sys.argv[1])))
