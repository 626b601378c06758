import lightgbm
import numpy as np
import onnx
import onnxruntime
import polars as pl
import pytest

from core.datasets.outcome import ClassOutcome
from core.fairness.sampling import Sampling
from core.model.encoder import Encoder, Features
from core.model.runtime import Model
from core.model.schema import fit_schema
from core.model.scorers import export
from core.model.trees import TreeScorer
from core.tables.cells import Rule
from tests.support.tables import BIASED_FIELDS, biased, prepared, scores_of, train

METHODS = [
    {"method": "fairsp"},
    {"method": "calibrated"},
    {"method": "dp_margin", "model": "kernel_svm", "public_schema": "observed"},
]


def encoded(table, rules):
    rows = np.arange(len(table))
    return Features(
        Encoder(fit_schema(table.to_dict(), rules, rows, Sampling(len(rows)))),
        table.to_dict(),
        rows,
    )


def test_dense_inputs_are_ramps_flags_and_one_hots():
    table = pl.DataFrame(
        {"n": [0.0, 5.0, 10.0, np.nan] * 5 + [2.5], "c": ["a", " A", "b", "?"] * 5 + ["rare"]}
    )
    dense = encoded(table, {"n": Rule("number"), "c": Rule("category")}).dense
    expected = [
        [0, 0, 0, 1, 0, 0],
        [1, 0, 0, 1, 0, 0],
        [1, 1, 0, 0, 0, 1],
        [1, 0, 1, 0, 1, 0],
        [0.5, 0, 0, 0, 0, 0],
    ]
    np.testing.assert_allclose(dense[[0, 1, 2, 3, -1]], expected)


@pytest.mark.parametrize("signal", [1, 0])
def test_exported_trees_match_lightgbm(signal):
    rng = np.random.default_rng(0)
    number, code = (
        np.where(rng.random(5_000) < 0.1, np.nan, rng.normal(size=5_000)),
        rng.integers(90, size=5_000),
    )
    table = pl.DataFrame(
        {"n": number, "m": rng.integers(-2, 3, 5_000) * 1.0, "c": [f"c{c}" for c in code]}
    )
    features = encoded(table, {"n": Rule("number"), "m": Rule("number"), "c": Rule("category")})
    target = signal * (np.nan_to_num(number, nan=2) + np.sin(code) + (table["m"] == 0).to_numpy())
    rows = lightgbm.Dataset(features.codes, target, categorical_feature=[2])
    booster = lightgbm.train({"verbosity": -1, "min_data_per_group": 5}, rows, 30)
    model = Model(
        export(
            features.encoder, TreeScorer(booster.dump_model()["tree_info"]), ClassOutcome("1", "0")
        )
    )
    expected = 1 / (1 + np.exp(-booster.predict(features.codes)))
    np.testing.assert_allclose(model.score_table(table.to_dict())[0], expected, atol=1e-6)


def test_no_root_has_a_leaf_and_a_split_under_one_number():
    """onnxruntime 1.21 to 1.23 would take that root for a leaf."""

    def split(threshold, left, right):
        fields = {"split_feature": 0, "decision_type": "<=", "missing_type": "None"}
        children = (
            child if isinstance(child, dict) else {"leaf_value": child} for child in (left, right)
        )
        return fields | dict(
            zip(("left_child", "right_child"), children, strict=True), threshold=threshold
        )

    trees = [split(0, 0.1, 0.2), split(0, 1, split(1, 2, 3))]  # Leaf 2, and split 2.
    table = pl.DataFrame({"n": [-1.0, 0.5, 2.0]})
    scorer = TreeScorer([{"tree_structure": tree} for tree in trees])
    content = export(encoded(table, {"n": Rule("number")}).encoder, scorer, ClassOutcome("1", "0"))
    (node,) = (n for n in onnx.load_from_string(content).graph.node if n.op_type == "TreeEnsemble")
    ids = {attribute.name: attribute.ints for attribute in node.attribute}
    assert len(ids["tree_roots"]) == len(trees)
    assert all(
        ids["nodes_truenodeids"][r] != ids["nodes_falsenodeids"][r] for r in ids["tree_roots"]
    )
    scores = Model(content).score_table(table.to_dict())[0]
    np.testing.assert_allclose(np.log(scores / (1 - scores)), [1.1, 2.2, 3.2], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("settings", METHODS, ids=lambda settings: settings["method"])
def test_onnxruntime_alone_gives_the_same_scores_in_any_batch(settings):
    row = pl.int_range(pl.len())
    table = biased(3_000).select(
        "group",
        "y",
        score="skill",
        value_0=pl.when(row % 9 > 0).then("proxy0"),
        label=pl.when(row % 7 == 0)
        .then(pl.lit("?"))
        .when(row == 1)
        .then(pl.col("town").str.to_uppercase())
        .otherwise("town"),
    )
    content, _ = train(prepared(table, **BIASED_FIELDS), **settings)
    onnx.checker.check_model(content, full_check=True)
    inputs = {name: table[name].to_numpy().astype(np.float32) for name in ("score", "value_0")}
    labels, scores = onnxruntime.InferenceSession(content).run(
        None, inputs | {"label": table["label"].to_numpy()}
    )
    model, rows = Model(content), table.to_dicts()
    assert scores_of(model, rows) == scores.tolist()
    assert [scores_of(model, [row])[0] for row in rows[:200]] == scores[:200].tolist()
    outcome = model.card.outcome
    assert (labels == np.where(model.decide(scores), outcome.positive, outcome.negative)).all()
    odd = {"score": 1e300, "value_0": None, "label": "never seen"}
    assert 0 <= scores_of(model, [odd])[0] <= 1


def test_a_date_gives_its_day_of_the_week():
    days = np.random.default_rng(1).integers(15_000, 20_000, 6_000)
    dates = pl.Series(days, dtype=pl.Int32).cast(pl.Date)
    table = biased(6_000).select(
        "group", when=dates.dt.strftime("%d %b %Y"), y=dates.dt.weekday() > 5
    )
    content, report = train(prepared(table, **BIASED_FIELDS), beta=0)
    assert report.performance.accuracy > 0.98
    saturday, monday = scores_of(Model(content), [{"when": "2021-01-02"}, {"when": "2021-01-04"}])
    assert saturday > 0.5 > monday
