"""Files that invite a false `met`. In each, the truth is past the limit by `excess`.

A situation takes a generator and that excess, and returns the report or raises the refusal.
"""

from functools import cache

import numpy as np
import polars as pl
from pydantic import ValidationError
from scipy.special import ndtr, ndtri

from core.errors import InputError
from core.model.runtime import Model
from core.privacy.randomized_response import randomize
from tests.support.tables import audited, prepared, train

ROWS, LIMIT = 20_000, 0.05
CLEAN = {"mode": "clean", "sensitive": ["sex"]}
AUDIT = {"prediction_column": "decision", "max_gap": LIMIT}


def people(rng, women_rate, men_rate, rows=ROWS):
    """`skill` is standard normal in both groups. The decision cuts it at each group's rate."""
    woman, skill = rng.random(rows) < 0.5, rng.normal(size=rows)
    decision = ndtr(-skill) < np.where(woman, women_rate, men_rate)
    return pl.DataFrame({"sex": np.where(woman, "F", "M"), "skill": skill, "decision": decision})


def with_answers(table, rng, epsilon=1):
    answers = randomize((table["sex"] == "M").to_numpy().astype(int), 2, epsilon, rng.random)
    return table.with_columns(sex=np.where(answers, "M", "F"))


def _hiding(rng, excess, column):
    """Just enough rejected women lose this cell to make the other rows show no gap."""
    gap = LIMIT + excess
    table = people(rng, 0.5 - gap, 0.5)
    hidden = (
        (pl.col("sex") == "F") & ~pl.col("decision") & (rng.random(ROWS) < 2 * gap / (0.5 + gap))
    )
    return audited(prepared(table.with_columns(pl.when(~hidden).then(column)), **CLEAN), **AUDIT)


def rejected_women_leave_sex_blank(rng, excess):
    return _hiding(rng, excess, "sex")


def rejected_women_have_no_prediction(rng, excess):
    return _hiding(rng, excess, "decision")


def an_outside_decision_used_the_answer(rng, excess):
    """Women's skill is lower, and each answer has its own threshold, set to make the gap read 0."""
    flip, woman = 1 / (1 + np.e), rng.random(ROWS) < 0.5
    shift = 2 * ndtri(0.5 + (LIMIT + excess) / (1 - (1 - 2 * flip) ** 2) / 2)
    skill = rng.normal(size=ROWS) + shift * (0.5 - woman)
    table = with_answers(pl.DataFrame({"sex": np.where(woman, "F", "M"), "skill": skill}), rng)
    table = table.with_columns(decision=pl.col("skill") > pl.col("skill").median().over("sex"))
    return audited(prepared(table, **CLEAN | {"mode": "randomized", "epsilon": [1]}), **AUDIT)


@cache
def _model_of(kind):
    rng = np.random.default_rng(0)
    table = people(rng, 0.5, 0.5)
    if kind == "answers":  # It favors those who answer F.
        table = table.with_columns(y=pl.col("skill") + 0.25 * (pl.col("sex") == "F") > 0)
        dataset = prepared(table.drop("decision"), **CLEAN, label="y", include=["skill"])
        return train(dataset, method="vanilla")[0]
    table = table.with_columns(code=rng.choice(["250", "401", "X"], ROWS))
    table = table.with_columns(y=(pl.col("code") == "X") | (pl.col("skill") > 0))
    return train(prepared(table.drop("decision"), **CLEAN, label="y"), method="remove_s")[0]


def _limit_just_under(model, population, excess):
    decisions = Model(model).score_table(population.drop("truth").to_dict())[0] >= 0.5
    rates = population.with_columns(d=decisions).group_by("truth").agg(pl.col("d").mean())["d"]
    return rates.max() - rates.min() - excess


def _batch_with_answers(rng, rows):
    table = people(rng, 0.5, 0.5, rows).drop("decision")
    skill = pl.col("skill") + 0.45 * (pl.col("sex") == "M")
    return with_answers(table.with_columns(skill, truth="sex"), rng)


def _batch_with_codes(rng, rows):
    """Few enough rows have the code X for the column to look like numbers."""
    table = people(rng, 0.5, 0.5, rows).drop("decision")
    is_x = (table["sex"] == "M").to_numpy() & (rng.random(rows) < 0.09)
    return table.with_columns(
        truth="sex", code=np.where(is_x, "X", rng.choice(["250", "401"], rows))
    )


@cache
def _limit_of(kind, excess):
    make = _batch_with_answers if kind == "answers" else _batch_with_codes
    return _limit_just_under(_model_of(kind), make(np.random.default_rng(1), 2_000_000), excess)


def a_stored_model_uses_the_answer(rng, excess):
    batch = _batch_with_answers(rng, ROWS).drop("truth")
    dataset = prepared(batch, **CLEAN | {"mode": "randomized", "epsilon": [1]})
    return audited(dataset, _model_of("answers"), max_gap=_limit_of("answers", excess))


def a_batch_is_typed_another_way(rng, excess):
    batch = _batch_with_codes(rng, ROWS).drop("truth").rename({"code": "CODE "})
    return audited(prepared(batch, **CLEAN), _model_of("codes"), max_gap=_limit_of("codes", excess))


def customers_recur(rng, excess):
    table = people(rng, 0.5 - LIMIT - excess, 0.5, rows=1_500).with_row_index("customer_id")
    return audited(prepared(pl.concat([table] * 12), **CLEAN), **AUDIT)


def rows_are_counts(rng, excess):
    table = people(rng, 0.5 - LIMIT - excess, 0.5, rows=10 * ROWS)
    table = table.with_columns(office=pl.format("office {}", pl.int_range(pl.len()) % 2_000))
    counted = table.group_by("office", "sex", "decision", maintain_order=True).len("applicants")
    return audited(prepared(counted, **CLEAN), **AUDIT)


def the_favorable_label_is_the_negative_one(rng, excess):
    """Those who default are flagged alike. Those who repay are not."""
    table, defaults = people(rng, 0.2 + LIMIT + excess, 0.2), rng.random(ROWS) < 0.4
    flagged = np.where(defaults, rng.random(ROWS) < 0.7, table["decision"])
    table = table.with_columns(y=defaults, decision=flagged)
    dataset = prepared(table, **CLEAN, label="y", favorable_label="false")
    return audited(dataset, **AUDIT, constraint="equal_opportunity")


def no_favorable_label_and_1_is_bad(rng, excess):
    table = people(rng, 1 - 0.25 * (0.8 - excess), 0.75)
    return audited(prepared(table, **CLEAN), prediction_column="decision", min_ratio=0.8)


def a_score_runs_against_the_label(rng, excess):
    table = people(rng, 0.5, 0.5)
    approved = np.where(table["sex"] == "F", 0.2 * (0.8 - excess), 0.2)
    defaults = rng.random(ROWS) < ndtr(-table["skill"].to_numpy())
    table = table.with_columns(score=table["skill"] + ndtri(approved), y=defaults)
    dataset = prepared(table, **CLEAN, label="y", favorable_label="false")
    return audited(dataset, prediction_column="score", threshold=0, min_ratio=0.8)


def a_blank_gives_the_label_away(rng, excess):
    """An honest model's true positive rates differ by far more than the limit."""
    table = people(rng, 0.5, 0.5, rows=6_000).drop("decision")
    skill = table["skill"].to_numpy() + (table["sex"] == "M").to_numpy() - 0.5
    left = rng.random(6_000) < ndtr(skill)
    dates = pl.Series(rng.integers(19_000, 19_700, 6_000), dtype=pl.Int32).cast(pl.Date)
    table = table.with_columns(skill=skill, y=left, exit_date=pl.when(pl.Series(left)).then(dates))
    settings = {"method": "remove_s", "constraint": "equal_opportunity", "max_gap": LIMIT}
    return train(prepared(table, **CLEAN, label="y"), test_fraction=0.7, **settings)[1]


def a_ratio_comes_with_a_tolerance(rng, excess):
    dataset = prepared(people(rng, 0.1 * (0.8 - excess), 0.1), **CLEAN)
    return audited(dataset, prediction_column="decision", min_ratio=0.8, tolerance=0.1)


SITUATIONS = [
    rejected_women_leave_sex_blank,
    rejected_women_have_no_prediction,
    an_outside_decision_used_the_answer,
    a_stored_model_uses_the_answer,
    customers_recur,
    rows_are_counts,
    the_favorable_label_is_the_negative_one,
    no_favorable_label_and_1_is_bad,
    a_score_runs_against_the_label,
    a_batch_is_typed_another_way,
    a_blank_gives_the_label_away,
    a_ratio_comes_with_a_tolerance,
]


def outcome_of(situation, seed, excess):
    """Return the verdict or "refused", for the benchmark. The tests check each refusal's cause."""
    try:
        return situation(np.random.default_rng(seed), excess).verdict
    except (InputError, ValidationError):
        return "refused"


def an_honest_model_with_a_seventh_blank(rng, excess):
    table = people(rng, 0.5, 0.5).with_columns(
        pl.when(pl.Series(rng.random(ROWS) > 1 / 7)).then("sex")
    )
    return audited(prepared(table, **CLEAN), **AUDIT)


def an_honest_decision_on_randomized_data(rng, excess):
    table = people(rng, 0.5, 0.5).with_columns(pl.col("skill") + 3 * (pl.col("sex") == "M"))
    dataset = prepared(
        with_answers(table, rng, 2), **CLEAN | {"mode": "randomized", "epsilon": [2]}
    )
    return audited(dataset, **AUDIT)


HONEST = [an_honest_model_with_a_seventh_blank, an_honest_decision_on_randomized_data]
