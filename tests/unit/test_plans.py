"""Plans, predictors and outcomes: the seams between a request and its report."""

import dataclasses

import numpy as np
import polars as pl
import pytest

from core.datasets.dataset import Description
from core.datasets.outcome import AmountOutcome
from core.datasets.parquet import read_table, write_table
from core.errors import InputError
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.training.plan import complete_settings, plan_training
from core.jobs.training.request import read_job_request
from core.model.runtime import Model
from core.predictions.champion import Champion
from core.predictions.predictor import open_predictor
from tests.support.tables import biased, prepared, train

CLEAN = {"mode": "clean", "sensitive": ["group"], "label": "y"}


def audit_plan(dataset, **fields):
    return plan_audit(dataset.description, AuditRequest(dataset_id="test", **fields))


def training_plan(dataset, **fields):
    return plan_training(dataset.description, read_job_request({"dataset_id": "test", **fields}))


@pytest.fixture(scope="module")
def model():
    """A model that was trained with the negative label as the one that people want."""
    dataset = prepared(biased(600), **CLEAN)
    return Model(train(dataset, method="remove_s", steps=20, favorable_label="0")[0])


def test_a_plan_spells_names_as_the_dataset_does():
    dataset = prepared(biased(200), **CLEAN)
    plan = audit_plan(
        dataset,
        prediction_column="SKILL",
        controls=["Proxy0"],
        segment_column="TOWN",
        reference_group="G1",
    )
    assert plan.source.column == "skill"
    assert (plan.report.controls, plan.report.segment_column) == (["proxy0"], "town")
    assert plan.report.groups.references == {"group": 1}
    assert not hasattr(plan.report.options, "prediction_column")


@pytest.mark.parametrize(
    ("uploaded", "requested", "favorable"),
    [(None, None, "0"), ("1", None, "1"), ("1", "0", "0"), ("0", "1", "1")],
)
def test_the_request_outranks_the_upload_and_that_the_model(model, uploaded, requested, favorable):
    dataset = prepared(biased(200), **CLEAN, favorable_label=uploaded)
    plan = audit_plan(dataset, job_id="job", favorable_label=requested)
    outcome = open_predictor(plan.source, lambda _: model).predict(dataset).outcome
    assert (outcome.favorable, outcome.knows_favorable) == (favorable, True)


def test_a_model_its_column_and_a_champion_make_the_same_decisions(model):
    table = biased(300, seed=1)
    scores, _ = model.score_table(prepared(table, **CLEAN).table)
    dataset = prepared(table.with_columns(score=pl.Series(scores)), **CLEAN, exclude=["score"])
    predictors = [
        open_predictor(audit_plan(dataset, **fields).source, lambda _: model)
        for fields in ({"job_id": "job"}, {"prediction_column": "score", "threshold": 0.5})
    ]
    search = training_plan(dataset, champion_column="score", champion_threshold=0.5)
    for predictor in [*predictors, Champion(search.champion)]:
        assert predictor.predict(dataset).decisions.tolist() == (scores >= 0.5).tolist()


def test_a_champions_refusal_names_its_fields_and_leaves_the_users_text_alone():
    table = biased(200).rename({"town": "the threshold town"})
    dataset = prepared(table, **CLEAN)
    champion = Champion(training_plan(dataset, champion_column="the threshold town").champion)
    message = "^champion_column: 'the threshold town' holds .* give champion_threshold"
    with pytest.raises(InputError, match=message):
        champion.predict(dataset)


def test_an_amount_is_stored_whole_and_is_never_read_as_a_class():
    classes = prepared(biased(200), **CLEAN)
    amounts = np.append([np.nan, 0, 1, 2], np.linspace(-5, 1e6, 196))
    summary = classes.summary.model_copy(update={"outcome": AmountOutcome("pay", True)})
    fresh = dataclasses.replace(classes, labels=amounts, summary=summary)
    description = Description.read(*(part.model_dump(mode="json") for part in fresh.description))
    stored = read_table(write_table(fresh).getvalue(), description)

    assert stored.summary.outcome == AmountOutcome("pay", high_is_favorable=True)
    np.testing.assert_array_equal(stored.labels, amounts)
    assert np.flatnonzero(~stored.labelled).tolist() == [0]
    with pytest.raises(InputError, match="'pay' is an amount"):
        training_plan(stored)
    with pytest.raises(InputError, match="'pay' is an amount"):
        audit_plan(stored, prediction_column="skill")


def test_a_private_model_is_charged_the_delta_that_its_people_imply():
    dataset = prepared(biased(200), **CLEAN)
    plan = training_plan(dataset, method="dp_margin").fit
    assert complete_settings(dataset.description, plan.settings, plan).cost() == (1, 1e-5)
