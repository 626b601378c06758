"""What the client raises. Each message is the service's own, where it gave one."""


class FairSPError(Exception):
    pass


class RefusedError(FairSPError):
    """The service did not accept the request."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status
        """The HTTP status."""


class FailedError(FairSPError):
    """An upload or a job was accepted, and then failed or was cancelled."""


class UnreachableError(FairSPError):
    """No answer came."""
