"""A pytest plugin that puts the tests into groups, each of which one xdist worker runs.

A deployment takes about ten seconds of a core to start, so the tests that share one form a group,
and only one worker starts it. The other tests are grouped by file.
"""

import gc

import pytest

_SHARING = ("faults-", "shared-")
"""The starts of the names of the groups that share a deployment between files."""
_LONGEST_FIRST = (*_SHARING, "faults/", "deployment/", "service/", "released/")
"""The starts of the groups' names, in the order to run them. The rest, which are mostly unit tests,
come last: they are short, so the workers finish together."""


def _group(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    fixtures = set(getattr(item, "fixturenames", ()))
    file = item.nodeid.partition("::")[0].removeprefix("tests/")
    if "running" in parameters:
        return f"faults-{parameters['running']}"
    if parameters.get("each_service") == "servers" or "service_on_servers" in fixtures:
        return "shared-servers"
    if fixtures & {"service", "each_service"}:
        # One group would outlast all the others, so two workers start an embedded service each.
        return "shared-service" if file.startswith("service/") else "shared-interfaces"
    return file


def _rank(item):
    group = _group(item)
    ranks = (rank for rank, start in enumerate(_LONGEST_FIRST) if group.startswith(start))
    return next(ranks, len(_LONGEST_FIRST)), group


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Mark the groups before xdist reads the marks, and sort after pytest has."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    yield
    items.sort(key=_rank)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """Stop a shared deployment when its group ends, since an idle one takes a tenth of a core."""
    group = _group(item)
    if nextitem and group.startswith(_SHARING) and _group(nextitem) != group:
        return item.ihook.pytest_runtest_protocol(item=item, nextitem=None)
    return None


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks every object of every library.
