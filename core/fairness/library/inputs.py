"""Check a caller's arrays and settings, and convert them to what the estimator takes.

Every fault raises a ValueError that names the argument and says how to mend it.

A person's *answer* is the group that they report, such as their sex. A *clean* answer is the truth.
Any other was *randomized* for privacy, with more noise at a smaller epsilon.
"""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Annotated, Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, Field, ValidationError

from core.arrays import Array, Bools, Floats, Ints, number_by_first_row
from core.fairness.estimation.reference import ComparisonSettings
from core.fairness.membership.interface import UNKNOWN, Membership
from core.fairness.membership.plausibility import FALSE_REFUSALS, Answers, find_shortfall
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.fields import Epsilon, Strict
from core.privacy.randomized_response import channel

GroupValue = str | int
"""How a caller names a group."""
_Settings = TypeVar("_Settings", bound=BaseModel)
_MAX_GROUPS = 64
"""The most groups that are compared. A column with more values is likely an identifier or an
amount, and the work grows with the square of their number."""
_BLANK_TEXTS = ("", "nan")
"""Texts that mean no answer. NumPy turns NaN into "nan" when it is put in an array of strings."""


class Options(Strict):
    """The numeric settings that are not part of the limit, with the ranges that they may take."""

    epsilon: Annotated[Epsilon, Field(strict=True)] | None
    min_share: float | None = Field(None, ge=0, lt=0.5)


def read_settings(model: type[_Settings], **fields: Any) -> _Settings:
    """Build a settings model, and report its first fault in one sentence."""
    try:
        return model(**fields)
    except ValidationError as error:
        fault = error.errors()[0]
        message = fault["msg"].removeprefix("Value error, ")
        if fault["loc"]:
            message = f"{fault['loc'][0]}={fault['input']!r}: {message}"
        raise ValueError(f"{message}.") from None


def _read_column(name: str, column: ArrayLike, rows: int | None, dtype: type | None) -> Array:
    """Return the column as an array with one dimension, and with `rows` entries if that is set."""
    if np.ma.is_masked(column):
        raise ValueError(f"{name} has masked entries. Drop those rows, or fill them with NaN.")
    try:
        array = np.asarray(column, dtype=dtype)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers or booleans, one for each row.") from None
    if array.ndim != 1 or not len(array):
        raise ValueError(f"{name} must have one entry for each row, but has shape {array.shape}.")
    if rows is not None and len(array) != rows:
        raise ValueError(f"{name} has {len(array):,} rows, but groups has {rows:,}.")
    return array


def _refuse_rows(name: str, array: Array, is_bad: Bools, fix: str) -> None:
    """Refuse the array if any row is bad, and quote the first that is."""
    if is_bad.any():
        row = int(is_bad.argmax())
        raise ValueError(f"{name}[{row}] is {array[row]}. {fix}")


def read_amounts(name: str, column: ArrayLike, rows: int) -> Floats:
    """Return a finite number for each row."""
    amounts = _read_column(name, column, rows, float)
    _refuse_rows(name, amounts, ~np.isfinite(amounts), "Every row needs a finite value.")
    return amounts


def read_yes_no(name: str, column: ArrayLike, rows: int, hint: str = "") -> Bools:
    """Return a boolean for each row, from booleans or from 0 and 1. `hint` ends the error."""
    numbers = read_amounts(name, column, rows)
    fix = f"Give True or False, or 1 or 0. {hint}".strip()
    _refuse_rows(name, numbers, ~np.isin(numbers, (0, 1)), fix)
    return np.asarray(numbers == 1)


def read_labels(labels: ArrayLike | None, rows: int) -> Ints:
    """Return 1, 0 or NO_LABEL for each row. None and NaN mean that a row has no label."""
    if labels is None:
        return np.full(rows, NO_LABEL, dtype=np.int8)
    numbers = _read_column("labels", labels, rows, float)
    is_missing = np.isnan(numbers)
    is_positive = read_yes_no("labels", np.where(is_missing, 0, numbers), rows)
    return np.where(is_missing, NO_LABEL, is_positive).astype(np.int8)


def _read_value(name: str, value: object) -> GroupValue | None:
    """Return a cell as a plain string or integer, or None if it is blank."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return None if value.strip() in _BLANK_TEXTS else value
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, Real) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return int(value)
    raise ValueError(f"{name} holds {value!r}. Give strings or integers, and None for a blank.")


def _read_cells(name: str, column: ArrayLike, rows: int | None = None) -> list[GroupValue | None]:
    """Return each row's string or integer, or None where it is blank."""
    return [_read_value(name, cell) for cell in _read_column(name, column, rows, object).tolist()]


def _read_identifiers(name: str, column: ArrayLike, rows: int) -> Ints:
    """Return a number from 0 for each row, equal for rows that have the same identifier."""
    cells = _read_cells(name, column, rows)
    if None in cells:
        raise ValueError(f"{name}[{cells.index(None)}] is blank. Every row needs an identifier.")
    codes = number_by_first_row(np.unique(np.array(cells, dtype=str), return_inverse=True)[1])
    if not codes.any():
        raise ValueError(f"{name} has only one value. An interval needs several.")
    return codes


def read_sampling(
    rows: int, weights: ArrayLike | None, people: ArrayLike | None, clusters: ArrayLike | None
) -> Sampling:
    """Return how the rows were sampled: their weights, and which of them are related."""
    if weights is not None:
        weights = read_amounts("weights", weights, rows)
        _refuse_rows("weights", weights, weights <= 0, "Give weights above zero, or drop the row.")
        # Only the proportions matter, and on this scale their powers cannot overflow.
        weights = weights / weights.max()
    return Sampling(
        rows,
        weights=weights,
        people=None if people is None else _read_identifiers("people", people, rows),
        clusters=None if clusters is None else _read_identifiers("clusters", clusters, rows),
    ).simplified()


def _possible_values(cells: list[GroupValue | None], listed: ArrayLike | None) -> list[GroupValue]:
    """Return the groups: those that are `listed`, or else those that occur, in sorted order."""
    occurring = {cell for cell in cells if cell is not None}
    if listed is None:
        values = sorted(occurring, key=lambda value: (isinstance(value, str), value))
    else:
        values = [value for value in _read_cells("values", listed) if value is not None]
        if unlisted := occurring.difference(values):
            raise ValueError(f"groups holds {min(unlisted, key=str)!r}, which is not in values.")
    name = "groups" if listed is None else "values"
    if not 2 <= len(values) <= _MAX_GROUPS:
        raise ValueError(f"{name} must have 2 to {_MAX_GROUPS} values, but has {len(values):,}.")
    if min(len(set(values)), len(set(map(str, values)))) < len(values):
        raise ValueError(f"{name} has two values that read the same: {values}.")
    return values


@dataclass(frozen=True)
class GroupAnswers:
    """The group that each row gave as its answer, and the noise that the answers went through."""

    values: list[GroupValue]
    """The possible groups."""
    answers: Ints
    """For each row, the index of its answer in `values`, or UNKNOWN."""
    clean: Bools
    """For each row, whether its answer is the truth and was not randomized."""
    epsilon: float
    """The privacy parameter of the randomized response. It is infinite if there was no noise."""

    @classmethod
    def read(
        cls,
        groups: ArrayLike,
        values: ArrayLike | None,
        epsilon: float | None,
        clean: ArrayLike | None,
    ) -> Self:
        """Read the arguments of the same names that `audit` takes."""
        cells = _read_cells("groups", groups)
        possible = _possible_values(cells, values)
        indices: dict[GroupValue | None, int] = {None: UNKNOWN}
        indices.update((value, index) for index, value in enumerate(possible))
        if clean is None:
            is_clean = np.full(len(cells), epsilon is None)
        else:
            is_clean = read_yes_no("clean", clean, len(cells))
        if epsilon is None and not is_clean.all():
            raise ValueError("clean says that some rows were randomized, so give their epsilon.")
        answers = np.array([indices[cell] for cell in cells], dtype=np.int32)
        return cls(possible, answers, is_clean, math.inf if epsilon is None else epsilon)

    @property
    def channel(self) -> Floats:
        """Return the matrix whose [g, h] is the chance that a member of group g answers h."""
        return channel(self.epsilon, [1] * len(self.values))

    def membership(self) -> Membership:
        """Return each row's weight for each group, which undoes the noise on average."""
        return randomized(self.answers, self.clean, self.channel)

    def comparing(
        self, reference_group: GroupValue | None, min_share: float | None
    ) -> ComparisonSettings:
        """Return the settings for comparing groups, with the reference group looked up."""
        if reference_group is None:
            return ComparisonSettings(min_share=min_share)
        if reference_group not in self.values:
            raise ValueError(f"reference_group={reference_group!r} is not one of {self.values}.")
        return ComparisonSettings(
            np.array([value == reference_group for value in self.values]), min_share
        )

    def require_randomized(self, sampling: Sampling, subgroups: dict[str, Ints]) -> None:
        """Refuse answers that this epsilon cannot have produced, overall or in any subgroup.

        Each entry of `subgroups` divides the rows by giving each a number from 0.
        """
        rows = sampling.one_row_per_person()  # The test needs independent draws of the noise.
        randomized_answers = np.where(self.clean, UNKNOWN, self.answers)[rows]
        answers = Answers.of_column("groups", randomized_answers, self.channel.min(axis=0))
        splits = {"": np.zeros_like(rows)} | {
            name: codes[rows] for name, codes in subgroups.items()
        }
        name = find_shortfall(answers, splits, FALSE_REFUSALS)
        if name is not None:
            where = f" among rows that are alike in {name}" if name else ""
            raise ValueError(
                f"groups cannot have been randomized at epsilon={self.epsilon:g}. Each value would "
                f"be the answer of at least {answers.min_chances.min():.1%} of the randomized "
                f"rows, and one is far rarer{where}. If the groups are true, give epsilon=None. "
                "Otherwise check epsilon, values and clean, and that nothing was computed from the "
                "answers."
            )
