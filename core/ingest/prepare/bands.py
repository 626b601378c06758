"""Cut a numeric sensitive column, such as an age in years, into ranges that are called *bands*."""

from itertools import pairwise

import numpy as np
import polars as pl

from core.errors import InputError
from core.tables.cells import Rule, read_number, split_bound
from core.tables.columns import read_numbers, spellings
from core.tables.names import quote


def band_names(cuts: list[float]) -> list[str]:
    """Return the names of the bands that these rising cuts make, such as "under 40"."""
    shown = [f"{cut:.15g}" for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(shown)]
    return [f"under {shown[0]}", *between, f"{shown[-1]} or over"]


def banded(
    name: str, cells: pl.Series, cuts: list[float], rule: Rule, unknown_values: list[str]
) -> pl.Series:
    """Return the column as text, with each number replaced by the name of its band.

    Cells that are not numbers stay as they are. So do `unknown_values`, which mean no answer.
    """
    numbers = read_numbers(cells, rule)
    if numbers.unusual is not None:
        _refuse_wide_bounds(name, spellings(cells.gather(numbers.unusual))[0], cuts, rule)
    unknown_numbers = [read_number(value, rule) for value in unknown_values]
    stays = np.isnan(numbers.values) | np.isin(numbers.values, unknown_numbers)
    names = pl.Series(band_names(cuts)).gather(np.searchsorted(cuts, numbers.values, side="right"))
    return cells.cast(pl.String).zip_with(pl.Series(stays), names)


def _refuse_wide_bounds(name: str, texts: list[str], cuts: list[float], rule: Rule) -> None:
    """Refuse an open-ended value, such as `<25` or `65+`, that could lie in more than one band."""
    for text in texts:
        if bound := split_bound(text):
            value = read_number(text, rule)
            is_upper_bound = bound[0] in "<≤"
            spans_a_cut = value >= cuts[0] if is_upper_bound else value < cuts[-1]
            if spans_a_cut:
                raise InputError(
                    f"bands: column {quote(name)} has open-ended values that span a cut. Put the "
                    "cuts within the range of its exact values."
                )
