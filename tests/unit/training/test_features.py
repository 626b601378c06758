"""Which columns a model uses: protected ones, dropped ones, and one that decides the label."""

import numpy as np
import polars as pl
import pytest

from core import findings
from core.datasets.protected_names import characteristic_in_values, protected_characteristic
from core.errors import InputError
from core.findings import QuestionsError
from core.jobs.experiment.plan import complete_experiment
from core.jobs.experiment.request import ExperimentRequest
from core.jobs.training.plan import complete_settings, plan_training
from core.jobs.training.request import read_job_request
from core.jobs.training.signal import says_something
from core.model.runtime import Model
from tests.support.tables import applicants_by_score, audited, page_of, prepared, train

FIELDS = {"mode": "clean", "sensitive": ["group"], "label": "y"}
QUICK = {"method": "remove_s", "steps": 30}


def with_protected_columns():
    rng, table = np.random.default_rng(1), applicants_by_score(hint=1).drop("score")
    return table.with_columns(
        age=rng.integers(20, 70, len(table)),
        account_age=rng.integers(0, 30, len(table)),
        q7=rng.choice(["Male", "Female"], len(table)),
    )


def planned(dataset, **fields):
    """Check a request as the API does, before anything is queued or charged."""
    request = read_job_request({"dataset_id": "test", **fields})
    plan = plan_training(dataset.description, request).fit
    complete_settings(dataset.description, request, plan)
    return plan


def question_of(work, dataset, **fields):
    with pytest.raises(QuestionsError) as raised:
        work(dataset, **fields)
    (asked,) = raised.value.findings
    assert asked.code == "label_needs_left_out_column"
    return asked


@pytest.mark.parametrize(
    ("characteristic", "names"),
    [
        ("age", "Age HHAge driver_age age_at_loan_start date_of_birth SeniorCitizen a\u0302ge"),
        ("sex", "applicantSex is_female Geschlecht"),
        ("race", "pr_black name_pr_white Ethnicity"),
        ("national origin", "native-country country_of_birth"),
        (None, "account_age loanAge age_of_vehicle housing_median_age mortgage wage Sussex"),
        (None, "birth_weight white_blood_cells black_list"),
    ],
)
def test_a_name_shows_a_protected_column(characteristic, names):
    assert {protected_characteristic(name) for name in names.split()} == {characteristic}


@pytest.mark.parametrize(
    ("characteristic", "values"),
    [
        ("sex", "Male,Female,Prefer not to say,"),
        ("sex", "Mr,Mrs,Ms"),
        ("race", "White,Black or African American,Other"),
        ("marital status", "Married-civ-spouse,Divorced"),
        (None, "White,Black,Red"),
        (None, "M,F"),
        (None, "Single room,Single bed"),
    ],
)
def test_values_show_a_protected_column(characteristic, values):
    assert characteristic_in_values(dict.fromkeys(values.split(","), 10)) == characteristic


def test_a_report_names_protected_columns_and_its_choice_drops_them():
    dataset = prepared(with_protected_columns(), **FIELDS)
    request = QUICK | {"drop_features": ["TOWN"]}
    _, report = train(dataset, **request)
    named = {column.name: column.characteristic for column in report.protected_columns}
    assert named == {"age": "age", "q7": "sex"}
    (note,) = [note for note in report.findings if note.code == "uses_protected_columns"]
    assert note.message in report.warnings
    page = page_of(report)
    assert page.count("The model uses protected columns") == 1
    assert page.index('"drop_features": ["TOWN", "age", "q7"]') < page.index("<h2")

    model, report = train(dataset, **request | note.choices[0].fields, controls=["age"])
    assert list(Model(model).card.rules) == ["income", "account_age"]
    assert report.protected_columns == []
    assert {"town", "age", "q7"} <= {column.name for column in report.run.columns_left_out}
    assert "The model uses" not in page_of(report)
    assert audited(dataset, model).protected_columns is None


def test_the_choice_takes_the_attribute_from_vanilla_and_never_the_last_feature():
    dataset = prepared(with_protected_columns(), **FIELDS)
    note = train(dataset, method="vanilla", steps=30)[1].findings[0]
    assert note.choices[0].fields == {"drop_features": ["age", "q7"], "method": "remove_s"}
    _, report = train(dataset, **QUICK, drop_features=["income", "town", "account_age"])
    assert (report.findings[0].columns, report.findings[0].choices) == (["age", "q7"], [])


def test_a_methods_own_settings_may_still_name_a_dropped_feature():
    dataset = prepared(with_protected_columns().drop("q7", "town"), **FIELDS)
    schema = {name: {"min": -5, "max": 80} for name in ("income", "age", "account_age")}
    for request in (
        {"method": "dp_margin", "public_schema": schema},
        {"method": "fairrf", "related_features": ["Age", "income"], "steps": 30},
    ):
        planned(dataset, **request, drop_features=["age"])
        _, report = train(dataset, **request, drop_features=["age"])
        assert report.run.columns_used == ["income", "account_age"]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"drop_features": ["incme"]}, "drop_features: there is no column 'incme'. Did you mean"),
        ({"drop_features": ["group"]}, "the dataset's sensitive column"),
        ({"drop_features": ["income", "town", "score"]}, "leaves no feature"),
        ({"add_features": ["score"], "drop_features": ["Score"]}, "in drop_features too"),
        ({"add_features": ["group"]}, "'group' cannot be added"),
        ({"add_features": ["y_again"]}, "'y_again' cannot be added"),
        ({"add_features": ["group_again"]}, "'group_again' cannot be added"),
        ({"add_features": ["twice_score"]}, "'twice_score' cannot be added"),
    ],
)
def test_a_wrong_list_is_refused(fields, message):
    table = applicants_by_score().with_columns(
        y_again=pl.col("y") + 1, group_again=pl.col("group"), twice_score=2 * pl.col("score")
    )
    with pytest.raises(InputError, match=message):
        planned(prepared(table, **FIELDS, exclude=["twice_score"]), **fields)


def test_where_the_other_features_say_nothing_training_asks_and_each_choice_settles_it():
    dataset = prepared(applicants_by_score(), **FIELDS)
    use, do_without = question_of(train, dataset, **QUICK).choices
    _, report = train(dataset, **QUICK | use.fields)
    assert report.performance.accuracy > 0.85
    assert not any("'score'" in warning for warning in report.warnings)
    assert train(dataset, **QUICK | do_without.fields)[1].run.columns_used == ["income", "town"]


def test_where_they_say_something_it_does_not_ask_until_they_are_dropped():
    dataset = prepared(applicants_by_score(hint=0.8), **FIELDS)
    assert "score" not in train(dataset, **QUICK)[1].run.columns_used
    asked = question_of(train, dataset, **QUICK, drop_features=["income"])
    assert asked.choices[1].fields == {"drop_features": ["income", "score"]}


def test_with_no_other_feature_the_only_choice_is_to_use_it():
    dataset = prepared(applicants_by_score().drop("income", "town"), **FIELDS)
    (use,) = question_of(planned, dataset).choices
    assert planned(dataset, **use.fields).features == ["score"]


def test_a_private_model_asks_before_it_is_charged_and_an_experiment_never_does():
    dataset = prepared(applicants_by_score(), **FIELDS | {"mode": "simulate", "epsilon": [1]})
    for option in question_of(planned, dataset, method="dp_margin").choices:
        planned(dataset, method="dp_margin", **option.fields)
    grid = ExperimentRequest(dataset_id="test", methods=[{"method": "dp_margin"}])
    assert complete_experiment(dataset.description, grid, max_runs=10).count_runs() == 5


def test_a_dataset_with_no_notes_is_read_by_its_columns_reasons():
    dataset = prepared(applicants_by_score().drop("income", "town"), **FIELDS)
    dataset.summary.findings.clear()
    (column,) = [column for column in dataset.summary.columns if column.name == "score"]
    column.reason = "It gives the label away, so it is hardly known before the outcome."
    assert question_of(planned, dataset).columns == ["score"]


def test_features_that_only_tell_people_apart_say_nothing():
    table = applicants_by_score(rows=80).with_row_index("person")
    dataset = prepared(pl.concat([table] * 10), **FIELDS, person_column="person")
    assert not says_something(dataset, ["income", "town"], np.arange(800), threads=1)


def test_a_rare_outcome_and_features_that_act_together_say_something():
    rng = np.random.default_rng(0)
    first, second = rng.normal(size=(2, 4_000)).round(2)
    y = rng.random(4_000) < np.where(first * second > 0, 0.1, 0.002)
    table = applicants_by_score(4_000).with_columns(first=first, second=second, y=y.astype(int))
    dataset = prepared(table, **FIELDS)
    assert says_something(dataset, ["first", "second", "town"], np.arange(4_000), threads=1)


def test_a_column_that_was_left_out_for_a_second_reason_too_is_never_offered():
    dataset = prepared(applicants_by_score().drop("income", "town"), **FIELDS)
    message = "Column 'score' is not a feature. There is a reason."
    codes = ("gives_label_away", "estimate_of_attribute")
    dataset.summary.findings = [findings.note(code, ["score"], message) for code in codes]
    with pytest.raises(InputError, match="no feature columns"):
        planned(dataset)
    dataset.summary.findings.pop()
    assert question_of(planned, dataset).columns == ["score"]
