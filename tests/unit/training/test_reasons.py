"""Reasons against exact Shapley values, and `probability` against the labels."""

import io
import json

import numpy as np
import onnx
import polars as pl
import pytest

from core.jobs.scoring.file import predict_table
from core.jobs.scoring.request import FileFields
from core.jobs.scoring.rows import predict_rows
from core.limits import Limits
from core.model.coalitions import coalitions_of
from core.model.runtime import Model
from tests.support.shapley import exact_reasons, exact_shapley
from tests.support.tables import BIASED_FIELDS, biased, prepared, scores_of, train


@pytest.mark.parametrize("features", range(1, 9))
def test_up_to_eight_features_the_weights_are_shapleys(features):
    table = np.random.default_rng(0).normal(size=(3, 2**features))

    def value(members):
        return table[:, members @ 2 ** np.arange(features)]

    coalitions = coalitions_of(features)
    assert value(coalitions.members) @ coalitions.weights == pytest.approx(
        exact_shapley(value, features)
    )


@pytest.mark.parametrize("features", [9, 12, 40, 200])
def test_beyond_that_they_are_exact_for_features_that_act_in_twos(features):
    pairs = np.random.default_rng(0).normal(size=(features, features))
    coalitions = coalitions_of(features)
    scores = ((coalitions.members @ pairs) * coalitions.members).sum(axis=1)
    assert scores @ coalitions.weights == pytest.approx((pairs.sum(axis=0) + pairs.sum(axis=1)) / 2)


def explained(model, rows, reasons):
    return json.loads(predict_rows(model, rows, reasons))


@pytest.mark.slow
@pytest.mark.parametrize(("method", "extra"), [("calibrated", 0), ("calibrated", 6), ("fairsp", 6)])
def test_the_first_reason_is_that_of_exact_shapley_values(method, extra):
    table = biased(6_000, extra=extra)
    model = Model(train(prepared(table, **BIASED_FIELDS), method=method)[0])
    names, rows = list(model.card.rules), table.head(1_000).to_dicts()
    answer = explained(model, rows, len(names))
    reference = answer["reference"]
    assert scores_of(model, [reference["row"]]) == [reference["score"]]
    worst = exact_reasons(model, table.head(1_000), reference["row"])
    first = [prediction["reasons"][0]["feature"] for prediction in answer["predictions"]]
    assert np.mean(np.array(first) == worst) >= 0.95
    for row, prediction in zip(rows[:20], answer["predictions"], strict=False):
        total = sum(reason["contribution"] for reason in prediction["reasons"])
        assert total == pytest.approx(prediction["score"] - reference["score"], abs=1e-6)
        assert explained(model, [row], 3)["predictions"][0]["reasons"] == prediction["reasons"][:3]


def test_where_the_negative_label_is_wanted_the_first_reason_raises_the_score():
    dataset = prepared(biased(3_000), **BIASED_FIELDS, favorable_label="0")
    model = Model(train(dataset, method="vanilla")[0])
    row = {"skill": 3, "proxy0": 0, "proxy1": 0, "town": "north", "group": "g1"}
    reasons = explained(model, [row], 9)["predictions"][0]["reasons"]
    assert (reasons[0]["feature"], reasons[0]["value"], len(reasons)) == ("skill", 3, 5)
    assert [reason["value"] for reason in reasons if reason["feature"] == "group"] == [None]


def test_a_private_models_reference_comes_from_its_schema_and_it_has_no_probability():
    bounds = {name: {"min": -4, "max": 6} for name in ("skill", "proxy0", "proxy1")}
    schema = bounds | {"town": {"categories": ["west", "north", "south", "east"]}}
    content, _ = train(
        prepared(biased(3_000), **BIASED_FIELDS),
        method="dp_margin",
        model_epsilon=1,
        public_schema=schema,
    )
    answer = explained(Model(content), biased(5).to_dicts(), 2)
    assert answer["reference"]["row"] == dict.fromkeys(bounds, 1) | {"town": "west"}
    assert answer["predictions"][0]["probability"] is None


@pytest.mark.slow
@pytest.mark.parametrize("method", ["calibrated", "fairsp"])
def test_the_probability_is_calibrated_where_the_score_is_not(method):
    dataset = prepared(biased(40_000, intercept=-3.3), **BIASED_FIELDS)
    content, _ = train(dataset, method=method, threshold="balanced")
    new = biased(10_000, seed=1, intercept=-3.3)
    found = pl.DataFrame(explained(Model(content), new.to_dicts(), 0)["predictions"])
    found = found.with_columns(new["y"]).sort("score")
    assert found["score"].mean() > 2 * found["y"].mean()
    assert found["probability"].is_sorted()
    for part in found.iter_slices(2_000):
        assert part["probability"].mean() == pytest.approx(part["y"].mean(), abs=0.03)
    assert [output.name for output in onnx.load_from_string(content).graph.output] == [
        "label",
        "score",
    ]


@pytest.mark.parametrize(("favorable", "signs"), [(None, [1, -1]), ("1", [-1, -1]), ("0", [1, 1])])
def test_only_with_no_favorable_label_do_reasons_follow_each_rows_decision(favorable, signs):
    dataset = prepared(biased(600), **BIASED_FIELDS)
    model = Model(train(dataset, method="remove_s", favorable_label=favorable)[0])
    rows = [{"skill": skill, "proxy0": 0, "proxy1": 0, "town": "north"} for skill in (3, -3)]
    predictions = explained(model, rows, 4)["predictions"]
    assert [prediction["label"] for prediction in predictions] == ["1", "0"]
    file, output = io.BytesIO(pl.DataFrame(rows).write_csv().encode()), io.BytesIO()
    predict_table(model, file, FileFields(reasons=1), Limits(), output)
    from_file = pl.read_csv(output.getvalue())["reason_1_feature"]
    for prediction, sign, first in zip(predictions, signs, from_file, strict=True):
        pushes = [sign * reason["contribution"] for reason in prediction["reasons"]]
        assert pushes == sorted(pushes, reverse=True)
        assert first == prediction["reasons"][0]["feature"]
