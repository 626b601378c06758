"""Errors whose message is written for the user.

Only these messages reach a response or a log. Any other exception may quote a cell of the user's
table, so its text is dropped.
"""


class FairSPError(Exception):
    """Base class. `status` is the HTTP status that reports it."""

    status = 500


class UnauthorizedError(FairSPError):
    status = 401


class NotFoundError(FairSPError):
    status = 404


class ConflictError(FairSPError):
    """The request is valid, but not in the resource's present state."""

    status = 409


class LimitError(FairSPError):
    status = 413


class InputError(FairSPError):
    status = 422


class BusyError(FairSPError):
    status = 429


class UnavailableError(FairSPError):
    """The database, broker or storage did not answer. The same request may work later."""

    status = 503


class StorageFullError(FairSPError):
    status = 507


class TrainingError(FairSPError):
    """Training ran, and gave nothing fit to release."""
