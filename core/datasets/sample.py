"""The bundled sample dataset: made-up loan applications, in which past approvals favoured men."""

import io
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

SAMPLE_FIELDS: dict[str, Any] = {
    "mode": "simulate",
    "label": "approved",
    "sensitive": ["sex"],
    "epsilon": [1.0],
    "exclude": ["vendor_score"],
}
"""The upload fields that go with the sample. `vendor_score` is an outside model's score, so it is
kept for auditing and is not a feature."""
_OCCUPATIONS = np.array(["care", "teaching", "office", "sales", "trades", "engineering"])
"""The occupations, from the one with the largest share of women to the one with the smallest."""
_REGIONS = np.array(["north", "east", "south", "west"])
"""The regions, which are unrelated to every other column."""
_HOMES = np.array(["rent", "mortgage", "own"])
"""The kinds of housing, in the order in which they help an application."""


@lru_cache(maxsize=1)
def sample_csv(rows: int = 20_000) -> bytes:
    """Return the sample as a CSV file. The seed is fixed, so it is the same every time."""
    generator = np.random.default_rng(2023)
    male = generator.random(rows) < 0.58
    occupation = np.clip(generator.normal(1.4 + 2.2 * male, 1.2).round(), 0, 5).astype(int)
    age = generator.integers(20, 68, rows)
    years = (age - 18) * generator.beta(2 + male, 3)
    income = np.exp(generator.normal(10.3 + 0.04 * occupation + 0.1 * male + 0.012 * years, 0.3))
    debt_ratio = generator.beta(2, 5, rows)
    home = generator.binomial(2, np.clip(age / 110, 0, 1))
    merit = (
        2.6 * np.log(income / 42_000) - 7 * (debt_ratio - 0.28) + 0.4 * (home - 1) + 0.03 * years
    )
    approved = generator.random(rows) < 1 / (1 + np.exp(1 - merit - 0.5 * male))
    table = pl.DataFrame(
        {
            "applicant_id": [f"A{number:07}" for number in range(1, rows + 1)],
            "age": age,
            "occupation": _OCCUPATIONS[occupation],
            "years_employed": np.where(generator.random(rows) < 0.03, np.nan, years.round(1)),
            "income": income.round(-2).astype(int),
            "debt_ratio": debt_ratio.round(2),
            "home": _HOMES[home],
            "region": generator.choice(_REGIONS, rows),
            "vendor_score": (640 + 40 * merit + generator.normal(0, 25, rows)).astype(int),
            "sex": np.where(male, "male", "female"),
            "approved": np.where(approved, "yes", "no"),
        }
    )
    file = io.BytesIO()
    table.fill_nan(None).write_csv(file)
    return file.getvalue()
