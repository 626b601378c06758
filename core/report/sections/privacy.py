"""The parts of every report that stand beside its main figures."""

import numpy as np

from core.datasets.summary import Counts
from core.fairness.estimate import Estimate
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.verdict.decide import NO_DECISIONS
from core.methods.auxiliary.inference import Inference
from core.privacy.subset_selection import SubsetSelection
from core.report.measured import MeasuredRows, Predictions
from core.report.types import ColumnPrivacy, Privacy, Sampled, Unknown

_STATEMENTS = {
    "randomized": "The private values were randomized before the service saw them. Epsilon is the "
    "uploader's word: one stated too large cannot be detected, and would understate every gap.",
    "raw": "The service randomized the private values once, with operating-system randomness, and "
    "erased the upload. It had to be trusted with the true values until then.",
    "clean": "The attribute was used as it is. No privacy is claimed.",
    "simulate": "The randomization is simulated and the truth is kept. No privacy is claimed.",
}
_PROBABILITIES_STORED = " The probabilities are stored as they are, and are not randomized."


def unknown(measured: MeasuredRows, predictions: Predictions) -> Unknown:
    rows, membership = measured.rows, measured.rows.attribute.membership.of_unknown()
    grouped = GroupedDecisions(
        ["unknown"], membership, rows.labels, predictions.decisions, rows.sampling
    ).merged()
    count = max(round(grouped.membership.total(grouped.sampling.counts)[0]), 0)
    if predictions.scores_alone:
        return Unknown(count=count, selection_rate=Estimate(reason=NO_DECISIONS))
    return Unknown(count=count, selection_rate=grouped.rates().estimates()[0])


def privacy(
    measured: MeasuredRows, grouped: GroupedDecisions, inference: Inference | None
) -> Privacy:
    (spec, summary), attribute = measured.description, measured.rows.attribute
    columns = [
        ColumnPrivacy(name=c.name, epsilon=c.epsilon, flip_probability=c.flip_probability)
        for c in attribute.columns
    ]
    epsilon = sum(column.epsilon or 0 for column in columns)
    kept = float(np.prod([1 - column.flip_probability for column in columns]))
    if values := attribute.columns[0].joint_values:
        epsilon = columns[0].epsilon or 0
        kept = SubsetSelection(values, epsilon).truth_chance
    has_stored = attribute.probabilities is not None and spec.is_protected
    return Privacy(
        mode=spec.mode,
        epsilon=epsilon or None,
        mechanism=spec.mechanism,
        flip_probability=1 - kept,
        columns=columns,
        counts=summary.counts,
        measured_counts=Counts.of(attribute, measured.rows.sampling),
        estimator=attribute.estimator(grouped),
        statement=_STATEMENTS[spec.mode] + _PROBABILITIES_STORED * has_stored,
        inference=inference,
    )


def sampling(measured: MeasuredRows, grouped: GroupedDecisions) -> Sampled | None:
    own = measured.rows.sampling
    if own.is_plain:
        return None
    return Sampled(
        people=own.count_people(),
        clusters=own.count_clusters(),
        weighted=own.weights is not None,
        design_effect=grouped.design_effect(),
    )
