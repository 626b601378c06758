"""Tables in which some people answered, and everyone has probabilities."""

import numpy as np
import polars as pl
from scipy.special import expit, softmax

from tests.support.service import DATA

COMPAS_COLUMNS = {name: f"p_{name.lower()}" for name in ("White", "Black", "Hispanic", "Other")}
COMPAS_FIELDS = {
    "mode": "clean",
    "sensitive": ["race"],
    "label": "two_year_recid",
    "favorable_label": "0",
    "exclude": ["decile_score"],
    "probability_columns": COMPAS_COLUMNS,
}
COMPAS_AUDIT = {"prediction_column": "decile_score", "threshold": 5, "reference_group": "White"}


def compas():
    return pl.read_csv(DATA / "compas_proxy.csv")


def compas_ways(table):
    """By way of disclosing: each row's chance of it."""
    high, black = (table["decile_score"] >= 5).to_numpy(), (table["race"] == "Black").to_numpy()
    priors = np.minimum(table["priors_count"].to_numpy(), 10)
    return {
        "At random": np.full(len(table), 0.1),
        "By decision and prior offences": expit(-0.8 - 1.2 * high - 0.15 * priors),
        "By their probabilities": 0.05 + 0.15 * table["p_white"].to_numpy(),
        "By group": np.where(black, 0.07, 0.15),
        "By group and decision": np.where(black & high, 0.07, 0.2),
    }


def disclosing(table, column, chances, rng):
    told = pl.Series(rng.random(len(table)) < chances)
    return table.with_columns(pl.when(told).then(pl.col(column)).alias(column))


def with_probabilities(table, column, rng, signal=2.0, distortion=1.0):
    """The table with a column for each group, and `probability_columns`. They are the exact chances
    given a noisy hint of the group, unless `distortion` makes them too sure or too unsure."""
    names, groups = np.unique(table[column].to_numpy(), return_inverse=True)
    hints = rng.normal(size=(len(table), len(names))) + signal * np.eye(len(names))[groups]
    chances = softmax(distortion * signal * hints + np.log(np.bincount(groups)), axis=1)
    columns = {name: f"p_{name}" for name in names.tolist()}
    added = [
        pl.Series(name, of_group.round(4))
        for name, of_group in zip(columns.values(), chances.T, strict=True)
    ]
    return table.with_columns(added), columns
