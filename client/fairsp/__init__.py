"""The Python client of FairSP. Start with `Client`."""

from fairsp.client import Client
from fairsp.errors import FailedError, FairSPError, QuestionsError, RefusedError, UnreachableError
from fairsp.reports import Report
from fairsp.resources import Dataset, Job, Model, Monitor

__all__ = [
    "Client",
    "Dataset",
    "FailedError",
    "FairSPError",
    "Job",
    "Model",
    "Monitor",
    "QuestionsError",
    "RefusedError",
    "Report",
    "UnreachableError",
]
