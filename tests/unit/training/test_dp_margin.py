from itertools import product

import numpy as np
import onnx
import polars as pl
import pytest

from core.errors import InputError
from core.jobs.training.request import Split
from core.jobs.training.split import split_rows
from core.methods.dp_margin import fit, settings
from tests.support.tables import BIASED_FIELDS, biased, prepared, train

OBSERVED = {"method": "dp_margin", "public_schema": "observed"}
SCHEMA = {name: {"min": -4, "max": 5} for name in ("skill", "proxy0", "proxy1")} | {
    "town": {"categories": ["north", "south"]}
}


@pytest.fixture(scope="module")
def dataset():
    return prepared(biased(20_000), **BIASED_FIELDS)


@pytest.fixture
def seeded_noise(monkeypatch):
    """The system's noise has no bound, so any floor on accuracy would fail now and then."""
    for seed, module in enumerate((fit, settings)):
        monkeypatch.setattr(module, "system_uniform", np.random.default_rng(seed).random)


@pytest.mark.usefixtures("seeded_noise")
@pytest.mark.parametrize(
    ("model", "algorithm"),
    list(product(["logistic", "linear_svm", "kernel_svm"], ["amp", "psgd", "dpsgd"])),
)
def test_all_nine_pairs_learn_and_explain_themselves(dataset, model, algorithm):
    _, report = train(dataset, model=model, algorithm=algorithm, model_epsilon=3, **OBSERVED)
    assert report.performance.accuracy > report.baseline.performance.accuracy - 0.06
    privacy = report.model_privacy
    assert privacy.true_positive_rate_gaps["private"] == report.gaps.equal_opportunity
    assert "owner only" in privacy.statement
    assert len(privacy.groups) == 2
    for group in privacy.groups:
        assert sum(group.histogram) == pytest.approx(1, abs=0.1)


@pytest.mark.usefixtures("seeded_noise")
def test_the_noise_moves_each_true_positive_rate_no_further_than_its_bound():
    """With `psgd`, whose bound is the only one tight enough to be tested."""
    dataset = prepared(biased(40_000), mode="clean", sensitive=["group"], label="y")
    reports = [train(dataset, algorithm="psgd", model_epsilon=10, **OBSERVED)[1] for _ in range(3)]
    # The bound is promised for coefficients within the radius, which most draws are.
    inside = [
        privacy
        for report in reports
        if (privacy := report.model_privacy).deviation.observed <= privacy.deviation.radius
    ]
    assert {len(privacy.groups) for privacy in inside} == {2}
    for group in (group for privacy in inside for group in privacy.groups):
        assert group.bound_low <= group.observed_change <= group.bound_high
        assert group.bound_high - group.bound_low < 0.9


@pytest.mark.usefixtures("seeded_noise")
def test_a_model_that_the_noise_made_worse_than_a_constant_says_so_and_is_never_met():
    dataset = prepared(biased(2_000, intercept=-2), mode="clean", sensitive=["group"], label="y")
    settings = {"model_epsilon": 0.01, "algorithm": "psgd", "max_gap": 0.99, "test_fraction": 0.5}
    reports = [train(dataset, **settings, **OBSERVED)[1] for _ in range(8)]
    labels = dataset.labels[split_rows(dataset, Split(test_fraction=0.5)).held_out]
    for report in reports:
        is_worse = report.performance.accuracy < 1 - labels.mean() and not report.one_class
        assert report.worse_than_constant == is_worse
        assert not (is_worse and report.verdict == "met")
    assert any(report.worse_than_constant for report in reports)


@pytest.mark.usefixtures("seeded_noise")
def test_psgd_turns_a_generous_budget_into_accuracy():
    dataset = prepared(biased(100_000, extra=20, intercept=-1), **BIASED_FIELDS)
    _, report = train(dataset, model="linear_svm", algorithm="psgd", model_epsilon=10, **OBSERVED)
    assert report.performance.accuracy > report.baseline.performance.accuracy - 0.03


@pytest.mark.usefixtures("seeded_noise")
def test_the_kernel_beats_the_linear_model_on_a_checkerboard():
    table = (
        biased(20_000)
        .with_columns(y=pl.col("skill") * (pl.col("proxy0") - 0.75) > 0)
        .drop("town", "proxy1")
    )
    dataset = prepared(table, **BIASED_FIELDS)
    linear, kernel = (
        train(dataset, model=model, **OBSERVED)[1].performance.accuracy
        for model in ("linear_svm", "kernel_svm")
    )
    assert kernel > linear + 0.15


def without_coefficients(content):
    model = onnx.load_from_string(content)
    coefficients = [node for node in model.graph.node if node.op_type == "MatMul"][-1].input[1]
    next(tensor for tensor in model.graph.initializer if tensor.name == coefficients).ClearField(
        "raw_data"
    )
    return model


def test_with_a_declared_schema_only_the_coefficients_depend_on_the_rows():
    other = biased(900, seed=5).with_columns(
        pl.col("skill") * 50, town=pl.Series(["SECRET", "North ", "south"] * 300)
    )
    files = [
        train(
            prepared(table, **BIASED_FIELDS),
            method="dp_margin",
            model="kernel_svm",
            public_schema=SCHEMA,
        )[0]
        for table in (biased(500), other)
    ]
    assert without_coefficients(files[0]) == without_coefficients(files[1])


def test_the_seed_never_fixes_the_noise(dataset):
    first, second = (train(dataset, seed=1, **OBSERVED)[0] for _ in range(2))
    assert first != second


@pytest.mark.usefixtures("seeded_noise")
def test_a_balanced_threshold_is_released_with_noise():
    dataset = prepared(biased(20_000, intercept=-3), **BIASED_FIELDS)
    reports = [train(dataset, threshold="balanced", **OBSERVED)[1] for _ in range(2)]
    thresholds = [report.training["threshold"] for report in reports]
    assert thresholds[0] != thresholds[1]
    np.testing.assert_allclose(thresholds, dataset.labels.mean(), atol=0.03)
    assert reports[0].performance.balanced_accuracy > 0.72


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"public_schema": {"skill": {"min": 0, "max": 1}}}, "no entry for 'proxy0'"),
        ({"public_schema": SCHEMA | {"group": {"categories": ["g0"]}}}, "no column 'group'"),
        ({"public_schema": "observed", "delta": 1e-3}, "above 1 / 16,000"),
    ],
)
def test_what_would_void_the_guarantee_is_refused(dataset, given, message):
    with pytest.raises(InputError, match=message):
        train(dataset, method="dp_margin", **given)
