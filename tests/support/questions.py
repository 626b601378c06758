"""Ask for a table's findings, and answer its questions, as a user would."""

import io

import pytest

from core.findings import QuestionsError, questions_in
from core.ingest.inspection import InspectionFields, inspect_file
from core.limits import Limits
from tests.support.service import as_bytes
from tests.support.tables import prepared


def inspected(table, **fields):
    return inspect_file(io.BytesIO(as_bytes(table)), InspectionFields(**fields), Limits())


def codes(findings):
    """Each finding's code, with its columns."""
    return [(finding.code, *finding.columns) for finding in findings]


def asked(table, **fields):
    """The questions at which an upload stops."""
    with pytest.raises(QuestionsError, match="give ") as stopped:
        prepared(table, **fields)
    return questions_in(stopped.value.findings)


def offered(finding):
    return [option.fields for option in finding.choices]
