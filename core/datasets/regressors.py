"""A dataset's columns as the inputs of a regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from core.arrays import Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.levels import Levels
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.estimation.regression import Design

_MOST_CONTROL_TERMS = 2_000
"""Solving for this many takes about two seconds."""
_MOST_CATEGORIES, _MOST_KNOTS, _ROWS_A_KNOT = 250, 16, 200


@dataclass(frozen=True)
class Regressor:
    """One column, on some rows."""

    values: Floats
    """Numbers, with NaN for a blank, or the codes of categories."""
    is_category: bool

    @classmethod
    def of(cls, dataset: Dataset, name: str, rows: Ints) -> Self:
        cells, rule = dataset.table[name].gather(rows), dataset.summary.rules[name]
        if rule.kind == "category":
            return cls(Levels.of(cells, rule).codes.astype(np.float64), is_category=True)
        return cls(cells.to_numpy().astype(np.float64).clip(-1e30, 1e30), is_category=False)

    def straight(self) -> Design:
        """A term for each category, or one for the number and one for its blanks."""
        if self.is_category:
            return _indicators(self.values.astype(np.int32))
        blank = np.isnan(self.values)
        centred = np.where(
            blank, 0, self.values - (0 if blank.all() else self.values[~blank].mean())
        )
        return scipy.sparse.csr_array(np.column_stack([centred, blank]))

    def flexible(self) -> Design:
        """A term for each common category, or a line that may bend at quantiles of the number."""
        if self.is_category:
            codes = self.values.astype(np.int32)
            rows = np.bincount(codes)
            ranks = np.argsort(np.argsort(-rows, kind="stable"))
            common = min(int((rows >= FEWEST_PEOPLE).sum()), _MOST_CATEGORIES)
            return _indicators(np.minimum(ranks, common)[codes])
        blank = np.isnan(self.values)
        shares = np.linspace(0, 1, np.clip(len(blank) // _ROWS_A_KNOT, 2, _MOST_KNOTS))
        present = self.values[~blank]
        knots = (
            np.unique(np.quantile(present, shares, method="nearest")) if len(present) else present
        )
        if len(knots) < 2:
            return _indicators(blank.astype(np.int32))
        hats = scipy.interpolate.BSpline.design_matrix(
            np.where(blank, knots[0], self.values), np.pad(knots, 1, mode="edge"), k=1
        )
        return side_by_side([hats, scipy.sparse.csr_array(blank[:, None] * 1.0)])


def _indicators(codes: Ints) -> Design:
    return scipy.sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def side_by_side(blocks: list[Design]) -> Design:
    return scipy.sparse.csr_array(scipy.sparse.hstack(blocks, format="csr"))


def control_design(dataset: Dataset, names: list[str]) -> Design:
    rows = np.arange(dataset.sampling.rows)
    blocks = {name: Regressor.of(dataset, name, rows).straight() for name in names}
    design = side_by_side([_indicators(np.zeros(len(rows), np.int32)), *blocks.values()])
    if design.shape[1] > _MOST_CONTROL_TERMS:
        raise InputError(
            f"controls: their categories and numbers come to {design.shape[1]:,} terms, past the "
            f"limit of {_MOST_CONTROL_TERMS:,}. Use coarser or fewer columns."
        )
    return design
