"""Errors whose message is written for the user.

Only these messages reach a response or a log, with the cause of an outage. Any other exception may
quote a cell of the user's table, so its text is dropped.
"""

import errno


class FairSPError(Exception):
    """The base class of errors whose message is safe to show to the user."""

    status = 500
    """The HTTP status that reports the error."""

    def for_operator(self) -> str:
        """Return the message for a log or the server's terminal."""
        return str(self)


class UnauthorizedError(FairSPError):
    """The request has no valid key or sign-in."""

    status = 401


class ForbiddenError(FairSPError):
    """The caller is not allowed to make this request."""

    status = 403


class NotFoundError(FairSPError):
    """The resource does not exist, or belongs to another project."""

    status = 404


class StalledError(FairSPError):
    """The client stopped sending the body of its request."""

    status = 408


class ConflictError(FairSPError):
    """The request is valid, but not in the resource's present state."""

    status = 409


class LimitError(FairSPError):
    """A file or request is larger than a limit allows."""

    status = 413


class InputError(FairSPError):
    """The user's request or file has a mistake, which the message explains."""

    status = 422


class BusyError(FairSPError):
    """Too many jobs are waiting for another to be accepted."""

    status = 429


class UnavailableError(FairSPError):
    """The database, broker or storage did not answer. The same request may work later."""

    status = 503

    def for_operator(self) -> str:
        """Return the message with the client library's account of the cause.

        That account names servers, so it stays out of responses.
        """
        cause = getattr(self.__cause__, "orig", self.__cause__)  # The driver's, without the SQL.
        return f"{self} ({' '.join(str(cause).split())[:400]})" if cause else str(self)


class StorageError(UnavailableError):
    """File storage failed, for one file or for the whole store."""

    def __init__(self, cause: str | None) -> None:
        """Word the message. `cause` is the system's name for the fault, with no path or address."""
        self.cause = cause or "no answer"
        what = f"failed: {cause}" if cause else "does not answer"
        super().__init__(f"File storage {what}. Try again shortly.")


class DamagedError(FairSPError):
    """A stored file is not what was written."""


class StorageFullError(FairSPError):
    """There is no room left to store a file."""

    status = 507


def is_out_of_space(error: BaseException | None) -> bool:
    """Return whether an error means a full disk, an exhausted quota or too large a file."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FormatError(FairSPError):
    """Something stored is in a format that this release does not know."""

    status = 409


class TrainingError(FairSPError):
    """Training ran, and gave nothing fit to release."""
