"""The errors that the client raises. Each has the service's own message, where it gave one."""


class FairSPError(Exception):
    """The base class of the client's errors."""


class RefusedError(FairSPError):
    """The service did not accept the request."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status."""


class FailedError(FairSPError):
    """An upload or a job was accepted, and then failed or was cancelled."""


class UnreachableError(FairSPError):
    """The service could not be reached, or the connection was lost before it answered."""
