"""Work out which way a column of outside predictions points (statistics.md, "Direction").

A column has two *sides*. The *upper* one is its high scores, or its yes, or the decisions that the
request calls positive. Three facts bear on it, and any two give the third:

- which label people want (`favorable_label`);
- which side people want (`favorable_prediction`);
- the *tie*: which side predicts the positive label. It is stated by `higher_score_means` or
  `positive_prediction`, or by a column that is spelt in the label's own words.

Where the request leaves the tie open, the column's *trend* against the label may supply it.
Whatever is still open is marked as unknown, and a verdict of `met` must hold both ways round.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools, Floats
from core.datasets.dataset import Dataset
from core.datasets.outcome import ClassOutcome
from core.errors import InputError
from core.fairness.measures.performance import area_under_curve, auc_error_by_chance
from core.findings import Choice, Finding, choice, note, question
from core.predictions.direction import AuditedColumn, Trend
from core.predictions.sources import ColumnSource
from core.tables.names import quote, quote_all

_USELESS_AUC = 0.5
"""The area under the ROC curve (AUC) of a column that says nothing about the label."""
_CLEAR_ERRORS = 3
"""How many standard errors from a useless AUC a clear trend is. A useless column gets that far on a
given side once in 740 audits."""
_MIN_AUC_DISTANCE = 0.02
"""How far from a useless AUC a clear trend is, however many rows there are. In a large table any
two columns are related a little, which does not show that one predicts the other."""


@dataclass(frozen=True)
class Sides:
    """A column's two sides, and what the request says of them."""

    upper: list[str]
    """The values on the upper side, as `favorable_prediction` would name them."""
    lower: list[str]
    values: Floats
    """Each row's score, or 1 for a decision on the upper side and 0 for one on the lower."""
    usable: Bools
    """For each row, whether its value may count towards the trend."""
    upper_is_positive: bool | None
    """The tie, if it is stated: whether the upper side predicts the positive label."""
    upper_is_wanted: bool | None
    """Whether `favorable_prediction` names the upper side, or None if it was not given."""
    are_scores: bool = False


@dataclass(frozen=True)
class Orientation:
    """Which way a column points."""

    outcome: ClassOutcome
    """The label's classes, with the one marked that the favorable side predicts."""
    upper_is_positive: bool
    """Whether the upper side counts as a prediction of the positive label."""
    column: AuditedColumn
    findings: list[Finding]
    """A question if the user must settle the direction, or a note if it was not stated."""


def orient_column(
    dataset: Dataset, source: ColumnSource, outcome: ClassOutcome, sides: Sides
) -> Orientation:
    """Return the column's orientation. Refuse fields that contradict each other.

    `outcome` has `favorable_label` marked on it already, if that was given.
    """
    is_wanted, tie = sides.upper_is_wanted, sides.upper_is_positive
    if is_wanted is not None and outcome.knows_favorable:
        implied_tie = is_wanted == outcome.positive_is_favorable
        if tie not in (None, implied_tie):
            raise _contradiction(source, outcome)
        tie = implied_tie

    trend = None
    if tie is None:
        trend = source.trend or _find_trend(dataset, sides)
        if trend != "unclear":
            tie = trend == "rises"
    upper_is_positive = tie is not False
    knows_label = outcome.knows_favorable or (tie is not None and is_wanted is not None)
    knows_side = is_wanted is not None or (tie is not None and knows_label)
    if is_wanted is not None:
        outcome = replace(
            outcome, positive_is_favorable=is_wanted == upper_is_positive, favorable_is_stated=True
        )

    favorable, unfavorable = sides.upper, sides.lower
    if upper_is_positive != outcome.positive_is_favorable:
        favorable, unfavorable = unfavorable, favorable
    column = AuditedColumn(
        name=source.column,
        favorable=" or ".join(favorable) or f"not {' or '.join(unfavorable)}",
        unfavorable=" or ".join(unfavorable) or f"not {' or '.join(favorable)}",
        knows_favorable=knows_side,
        knows_favorable_label=knows_label,
        is_tied_to_label=tie is not None,
        trend=trend,
    )
    findings = []
    if is_wanted is None and source.trend is None:
        findings = _find_doubts(dataset, outcome, sides, column)
    return Orientation(outcome, upper_is_positive, column, findings)


def _contradiction(source: ColumnSource, outcome: ClassOutcome) -> InputError:
    """Return the refusal of a `favorable_prediction` that predicts the unfavorable label."""
    fields = "favorable_label"
    if source.higher_score_means:
        fields += " with higher_score_means"
    elif source.positive_prediction:
        fields += " with positive_prediction"
    wanted = quote(source.direction.favorable or outcome.favorable)
    return InputError(
        f"favorable_prediction: it contradicts {fields}. People want {wanted}, which is the other "
        f"side of {quote(source.column)}. Correct one of these fields."
    )


def _find_trend(dataset: Dataset, sides: Sides) -> Trend:
    """Return whether the column clearly rises with the positive label, or clearly falls."""
    rows = np.flatnonzero(sides.usable & dataset.labelled)
    labels, values, sampling = dataset.labels[rows], sides.values[rows], dataset.sampling.take(rows)
    area = area_under_curve(labels, values, sampling)
    if area is None:
        return "unclear"
    # Equal values keep an AUC nearer to a half, by Mann and Whitney's correction for ties.
    if sampling.mass is None:
        masses = np.unique(values, return_counts=True)[1]
    else:
        masses = np.bincount(np.unique(values, return_inverse=True)[1], sampling.mass)
    scale = np.sqrt(max(1 - ((masses / masses.sum()) ** 3).sum(), 0))
    needed = max(_CLEAR_ERRORS * auc_error_by_chance(labels, sampling), _MIN_AUC_DISTANCE)
    if not scale or abs(area - _USELESS_AUC) <= scale * needed:
        return "unclear"
    return "rises" if area > _USELESS_AUC else "falls"


def _find_doubts(
    dataset: Dataset, outcome: ClassOutcome, sides: Sides, column: AuditedColumn
) -> list[Finding]:
    """Return the question or the note about a column whose wanted side was not stated, if any."""
    name = quote(column.name)
    # The side that the label suggests comes first.
    by_likelihood = [sides.upper, sides.lower]
    if (column.trend == "falls") == outcome.positive_is_favorable:
        by_likelihood.reverse()
    choices = [_wanting(values, sides) for values in by_likelihood if values]

    if column.trend == "falls":
        return [_runs_against_label(dataset, outcome, sides, column.name, choices)]
    if column.trend == "unclear" and _label_would_mislead(dataset, outcome, sides):
        tie_field = "higher_score_means" if sides.are_scores else "positive_prediction"
        message = (
            f"What do people want in {name}? It cannot be compared with the label, since one of "
            "them is known for only one side of the other. So favorable_label does not say. Give "
            f"favorable_prediction, or {tie_field} if the column predicts the label."
        )
        return [question("direction_not_shown", [column.name], message, *choices)]
    if not column.knows_favorable:
        message = (
            f"Nothing says what people want in {name}, so no group is called worse off, and a "
            "ratio is met only if it is met both ways round. Give favorable_prediction."
        )
        return [note("direction_unknown", [column.name], message, *choices)]
    if column.trend == "rises":
        message = (
            f"People are taken to want {_in_words(by_likelihood[0], sides)} in {name}, since that "
            f"clearly goes with the favorable label, {quote(outcome.favorable)}."
        )
        return [note("direction_from_label", [column.name], message, *choices[1:])]
    return []


def _label_would_mislead(dataset: Dataset, outcome: ClassOutcome, sides: Sides) -> bool:
    """Return whether `favorable_label` was given, but one column plainly follows from the other.

    An interest rate exists only for the approved, so it is no prediction of approval. A default is
    known only for the approved, whose yes would then stand in as the unwanted side.
    """
    compared = sides.usable & dataset.labelled
    if not (outcome.knows_favorable and compared.any() and np.ptp(sides.values[sides.usable])):
        return False
    if np.ptp(dataset.labels[compared]) == 0:
        return True
    return np.ptp(sides.values[compared]) == 0 and not outcome.positive_is_favorable


def _runs_against_label(
    dataset: Dataset, outcome: ClassOutcome, sides: Sides, name: str, choices: list[Choice]
) -> Finding:
    """Return the question about a column whose upper side clearly goes with the negative label."""
    labels = dataset.summary.named("label")
    positive, negative = (
        f"{quote(value)} in {quote_all(labels)}" for value in (outcome.positive, outcome.negative)
    )
    if sides.are_scores:
        tie = choice(f"High scores predict {negative}", higher_score_means=outcome.negative)
    else:
        predicts = f"Its {_in_words(sides.lower, sides)} predicts {positive}"
        tie = choice(predicts, positive_prediction=sides.lower)
    (tie_field,) = tie.fields
    message = (
        f"What do people want in {quote(name)}? It runs against the label: rows with "
        f"{_in_words(sides.upper, sides)} clearly have {negative} more often. Give "
        f"favorable_prediction, or {tie_field} to say what the column predicts."
    )
    return question("runs_against_label", [name, *labels], message, *choices, tie)


def _wanting(values: list[str], sides: Sides) -> Choice:
    """Return the choice that people want the side with these values."""
    wanted = values[0] if len(values) == 1 else values
    return choice(f"People want {_in_words(values, sides)}", favorable_prediction=wanted)


def _in_words(values: list[str], sides: Sides) -> str:
    """Name one side in a sentence, such as "high scores" or "'yes'"."""
    return f"{values[0]} scores" if sides.are_scores else " or ".join(map(quote, values))
