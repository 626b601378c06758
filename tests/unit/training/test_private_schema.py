"""Nothing that is inferred from the rows may shape a private model."""

import numpy as np
import polars as pl
import pytest

from core.methods.dp_margin import fit, settings
from core.model.runtime import Model
from tests.support.service import REAL_DATA
from tests.support.tables import prepared, train

FIELDS = {"mode": "clean", "sensitive": ["sex"], "label": "y"}


@pytest.fixture
def private(monkeypatch):
    """Trains on a table or a dataset with the same noise each time, so that two can be compared."""

    def run(table, seed=0, **given):
        dataset = prepared(table, **FIELDS) if isinstance(table, pl.DataFrame) else table
        for module in (fit, settings):
            monkeypatch.setattr(module, "system_uniform", np.random.default_rng(seed).random)
        return train(dataset, method="dp_margin", **given)

    return run


def patients(rows=20_000):
    rng = np.random.default_rng(0)
    plan = rng.integers(3, size=rows)
    return pl.DataFrame(
        {
            "plan": np.array(["$10", "$20", "$30"])[plan],
            "diagnosis": rng.choice(["asthma", "flu", "gout"], rows),
            "salary": rng.uniform(20_000, 90_000, rows).round(),
            "sex": rng.choice(["F", "M"], rows),
            "y": (plan == 1) ^ (rng.random(rows) < 0.05),
        }
    )


def changed(table, **cells):
    return table.with_columns(table[n].clone().scatter(0, cell) for n, cell in cells.items())


def test_declared_categories_match_however_the_column_was_typed(private):
    table, schema = (
        patients().select("plan", "sex", "y"),
        {"plan": {"categories": ["$10", "$20", "$30"]}},
    )
    accuracies = [
        private(version, public_schema=schema)[1].performance.accuracy
        for version in (table, changed(table, plan="010"))
    ]
    assert accuracies[0] == pytest.approx(0.95, abs=0.015)
    assert accuracies[1] == pytest.approx(accuracies[0], abs=0.001)


def test_by_default_one_persons_values_leave_no_trace_in_the_encoder(private):
    table = patients()
    odd = changed(table, diagnosis="kuru", salary=987_654.0)
    (usual, _), (with_odd, report) = private(table), private(odd)
    assert b"kuru" not in with_odd
    assert b"asthma" in with_odd
    assert Model(usual).card == Model(with_odd).card
    assert np.float32(987_654).tobytes() not in with_odd
    assert report.model_privacy.public_schema == "private"
    assert 0 < report.training["schema_epsilon"] <= 0.5


def test_observed_says_what_it_publishes(private):
    model, report = private(changed(patients(), diagnosis="kuru"), public_schema="observed")
    assert b"kuru" in model
    assert "coefficients only" in report.model_privacy.statement
    assert "even one that a single person has" in " ".join(report.warnings)


def test_the_schema_and_the_training_share_the_stated_budget(private, monkeypatch):
    spent = []
    learn, problem = settings.learn_features, fit.Problem

    def learning(*given, epsilon, delta, **rest):
        spent.append((epsilon, delta))
        return learn(*given, epsilon=epsilon, delta=delta, **rest)

    monkeypatch.setattr(settings, "learn_features", learning)
    monkeypatch.setattr(fit, "Problem", lambda *a, **k: spent.append(a[2:4]) or problem(*a, **k))
    private(patients(), model_epsilon=2, delta=1e-6)
    assert np.sum(spent, axis=0) == pytest.approx([2, 1e-6])


@pytest.mark.slow
def test_on_adult_the_private_schema_costs_little(private, data):
    fields = REAL_DATA["adult"] | {"mode": "clean", "sensitive": ["sex"]}
    adult = prepared(data / "adult.csv", **fields)
    learnt, observed = (
        np.mean(
            [
                private(adult, seed, public_schema=schema)[1].performance.accuracy
                for seed in range(3)
            ]
        )
        for schema in ("private", "observed")
    )
    assert learnt > observed - 0.015
