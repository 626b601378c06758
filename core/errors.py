"""Errors whose message is written for the user.

Only these messages reach a response or a log, with the cause of an outage. Any other exception may
quote a cell of the user's table, so its text is dropped.
"""

import errno


class FairSPError(Exception):
    """Base class. `status` is the HTTP status that reports it."""

    status = 500

    def for_operator(self) -> str:
        """The message for a log or the server's own terminal."""
        return str(self)


class UnauthorizedError(FairSPError):
    status = 401


class ForbiddenError(FairSPError):
    status = 403


class NotFoundError(FairSPError):
    status = 404


class StalledError(FairSPError):
    status = 408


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

    def for_operator(self) -> str:
        """With the client library's words, which name servers and so stay out of responses."""
        cause = getattr(self.__cause__, "orig", self.__cause__)  # The driver's, without the SQL.
        return f"{self} ({' '.join(str(cause).split())[:400]})" if cause else str(self)


class StorageError(UnavailableError):
    """Of one file, or of the whole store."""

    def __init__(self, cause: str | None) -> None:
        """`cause` is the system's or the server's word for it, with no path or address."""
        self.cause = cause or "no answer"
        what = f"failed: {cause}" if cause else "does not answer"
        super().__init__(f"File storage {what}. Try again shortly.")


class DamagedError(FairSPError):
    """A stored file is not what was written."""


class StorageFullError(FairSPError):
    status = 507


def is_out_of_space(error: BaseException | None) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class FormatError(FairSPError):
    """Something stored is in a format that this release does not know."""

    status = 409


class TrainingError(FairSPError):
    """Training ran, and gave nothing fit to release."""
