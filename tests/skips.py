"""A pytest plugin that decides when a test may be skipped.

A test is skipped if it needs a program or data that the machine lacks. Where FAIRSP_TEST_NO_SKIPS
is set, as it is in CI, a skip of any kind is a failure that names its cause.
"""

import os

import pytest

from tests.support.servers import MissingProgramError


def _fail_if_skips_are_forbidden(report):
    if not (report.skipped and os.environ.get("FAIRSP_TEST_NO_SKIPS")):
        return report
    if hasattr(report, "wasxfail"):
        cause = f"Expected to fail: {report.wasxfail}"
        del report.wasxfail
    else:
        _, _, cause = report.longrepr
    report.outcome, report.longrepr = "failed", f"{cause} (FAIRSP_TEST_NO_SKIPS allows no skip)"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(MissingProgramError):
        path, line, _ = report.location
        report.outcome, report.longrepr = "skipped", (path, line, f"Skipped: {call.excinfo.value}")
    return _fail_if_skips_are_forbidden(report)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    """Cover a module that skips itself as it is imported."""
    return _fail_if_skips_are_forbidden((yield))
