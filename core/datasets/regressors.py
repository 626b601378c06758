"""Turn a dataset's columns into the design matrix of a regression.

A `Design` is a sparse matrix with a row for each row of data and a column for each term. Reports
use one to hold *controls* equal when they compare groups (statistics.md, "Controls"), and to fit a
stand-in model to an outside score (statistics.md, "Drivers").
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from core.arrays import Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.levels import Levels
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.estimation.regression import Design

_MAX_CONTROL_TERMS = 2_000
"""The most terms that the controls may come to. Solving for this many takes about two seconds."""
_MAX_CATEGORIES = 250
"""The most categories of a column that get a term each in a flexible design. More would fit more
closely and more slowly."""
_MAX_KNOTS = 16
"""The most knots in a number's piecewise-linear spline. More would fit more closely and more
slowly."""
_INFINITE = 1e30
"""The size from which a number counts as infinite."""
_ROWS_PER_KNOT = 200
"""The rows that are needed for each knot. Fewer would follow finer bends, with more noise."""


@dataclass(frozen=True)
class Regressor:
    """The values of one column on some rows, ready to be expanded into regression terms."""

    values: Floats
    """Each row's number, with NaN for a blank, or the code of its category."""
    is_category: bool

    @classmethod
    def of(cls, dataset: Dataset, name: str, rows: Ints) -> Self:
        """Read the named column of a dataset on these rows."""
        cells = dataset.table[name].gather(rows)
        rule = dataset.summary.rules[name]
        if rule.kind == "category":
            return cls(Levels.of(cells, rule).codes.astype(np.float64), is_category=True)
        return cls(
            cells.to_numpy().astype(np.float64).clip(-_INFINITE, _INFINITE), is_category=False
        )

    def linear_terms(self) -> Design:
        """Return the terms for a linear effect.

        A category gets an indicator for each value. A number gets one centred term, and an
        indicator of its blanks. Infinity gets an indicator too, since it would flatten the slope.
        """
        if self.is_category:
            return _indicators(self.values.astype(np.int32))
        blank = np.isnan(self.values)
        finite = np.abs(self.values) < _INFINITE
        mean = self.values[finite].mean() if finite.any() else 0
        centred = np.where(finite, self.values - mean, 0)
        infinite = [self.values == end for end in (-_INFINITE, _INFINITE) if end in self.values]
        return scipy.sparse.csr_array(np.column_stack([centred, blank, *infinite]))

    def flexible_terms(self) -> Design:
        """Return the terms for an effect that need not be linear.

        A category gets an indicator for each common value, and one for all the rare ones. A number
        gets a piecewise-linear spline with knots at its quantiles, and an indicator of its blanks.
        """
        if self.is_category:
            codes = self.values.astype(np.int32)
            counts = np.bincount(codes)
            ranks = np.argsort(np.argsort(-counts, kind="stable"))
            common_count = min(int((counts >= MIN_PEOPLE).sum()), _MAX_CATEGORIES)
            return _indicators(np.minimum(ranks, common_count)[codes])
        blank = np.isnan(self.values)
        shares = np.linspace(0, 1, np.clip(len(blank) // _ROWS_PER_KNOT, 2, _MAX_KNOTS))
        present = self.values[~blank]
        knots = (
            np.unique(np.quantile(present, shares, method="nearest")) if len(present) else present
        )
        if len(knots) < 2:
            return _indicators(blank.astype(np.int32))
        spline_basis = scipy.interpolate.BSpline.design_matrix(
            np.where(blank, knots[0], self.values), np.pad(knots, 1, mode="edge"), k=1
        )
        return side_by_side([spline_basis, scipy.sparse.csr_array(blank[:, None].astype(float))])


def _indicators(codes: Ints) -> Design:
    """Return the one-hot design of these codes, with a term for each code from 0 up."""
    return scipy.sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


def side_by_side(blocks: list[Design]) -> Design:
    """Join designs for the same rows into one that has all their terms."""
    return scipy.sparse.csr_array(scipy.sparse.hstack(blocks, format="csr"))


def control_design(dataset: Dataset, names: list[str]) -> Design:
    """Return the design of an intercept and these control columns. Refuse one that is too wide."""
    rows = np.arange(dataset.sampling.rows)
    blocks = {name: Regressor.of(dataset, name, rows).linear_terms() for name in names}
    design = side_by_side([_indicators(np.zeros(len(rows), np.int32)), *blocks.values()])
    if design.shape[1] > _MAX_CONTROL_TERMS:
        raise InputError(
            f"controls: their categories and numbers come to {design.shape[1]:,} terms, past the "
            f"limit of {_MAX_CONTROL_TERMS:,}. Use coarser or fewer columns."
        )
    return design
