"""A monitor reads every batch as its job was read, and tests an unknown direction both ways."""

import datetime

import numpy as np
import polars as pl
import pytest

from core.errors import InputError
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.monitoring.batch import audit_batch, describe_batch, with_monitors_outcome
from core.jobs.monitoring.definition import define_monitor
from core.monitors.drift import Profile
from core.monitors.standing import AlarmMarks, StoredBatch, find_standing
from core.monitors.types import MonitorRequest
from tests.support.tables import audited, prepared

CLEAN = {"mode": "clean", "sensitive": ["sex"]}
ROW = np.arange(8_000)
IS_WOMAN, DEFAULTED = ROW % 2 == 0, ROW // 2 % 2 == 0


def flags(of_defaulters, of_others):
    """Each argument has the percentages of women and of men who are flagged."""
    percent = np.where(
        DEFAULTED, np.where(IS_WOMAN, *of_defaulters), np.where(IS_WOMAN, *of_others)
    )
    return pl.DataFrame(
        {"sex": IS_WOMAN, "flagged": percent > ROW // 4 % 100, "defaulted": DEFAULTED}
    )


def monitored(first, batch, job, **request):
    """The batch's report, and the standing of a monitor that has had only that batch."""
    report = audited(first, **job)
    definition = define_monitor(MonitorRequest(job_id="job", **request), "job", report, None)
    batch = with_monitors_outcome(batch, definition)
    plan = plan_audit(batch.description, AuditRequest(dataset_id="batch", **definition.audit))
    result = audit_batch(batch, plan, None, definition)
    kept = describe_batch(batch, result, Profile.of(batch, result.report), definition)
    now = datetime.datetime(2020, 2, 3)
    stored = StoredBatch("id", "March", now.date(), "1", now, kept.found, kept.totals)
    return result.report, find_standing(definition, AlarmMarks([], ""), [stored])[0]


@pytest.mark.parametrize(
    ("table", "limit"),
    [
        (flags((80, 80), (36, 10)), {"constraint": "equal_opportunity", "max_gap": 0.05}),
        (flags((99, 94), (81, 66)), {"min_ratio": 0.8}),
    ],
)
def test_with_no_direction_a_limit_that_is_broken_the_other_way_raises_an_alarm(table, limit):
    dataset = prepared(table, **CLEAN, label="defaulted")
    job = {"prediction_column": "flagged", **limit}
    report, standing = monitored(dataset, dataset, job)
    assert (report.verdict, standing.state) == ("inconclusive", "alarm")
    assert standing.alarms[0].message.startswith("The negative rate of")
    report, standing = monitored(dataset, dataset, job, favorable_label="true")
    assert (report.verdict, standing.state) == ("met", "ok")


def test_a_batch_with_no_labels_yet_is_read_as_the_job_was():
    table = flags((10, 20), (50, 80)).rename({"flagged": "approved"})
    first, batch = (
        prepared(table, **CLEAN, label="defaulted"),
        prepared(table.drop("defaulted"), **CLEAN),
    )
    job = {"prediction_column": "approved", "favorable_prediction": "true", "min_ratio": 0.8}
    _, standing = monitored(first, batch, job)
    assert [group.rate.value for group in standing.pooled.groups] == pytest.approx([0.5, 0.3])
    with pytest.raises(InputError, match="contradicts the favorable_prediction"):
        monitored(first, batch, job, favorable_label="true")


def test_a_monitor_follows_an_audit_of_the_label():
    dataset = prepared(flags((30, 55), (30, 55)), **CLEAN, label="flagged")
    report, standing = monitored(dataset, dataset, {"max_gap": 0.1})
    assert (report.performance.accuracy, standing.state) == (None, "alarm")
    with pytest.raises(InputError, match="the label itself"):
        monitored(dataset, dataset, {}, constraint="equalized_odds")


def test_a_monitor_inherits_the_codes_for_no_score():
    score = np.where(ROW % 5 == 0, 9999, 500 + ROW % 301)
    dataset = prepared(pl.DataFrame({"sex": IS_WOMAN, "score": score}), **CLEAN)
    job = {"prediction_column": "score", "threshold": 660, "no_score_values": [9999]}
    assert monitored(dataset, dataset, job)[0].run.measured_rows == 6_400
