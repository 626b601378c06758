"""The section that says how the attribute was protected, and how much noise its answers have.

The *attribute* is what people are compared by, such as sex. A person's *answer* is the value that
they reported. A *private* row's answer had random noise added, with less noise at a larger epsilon.
The *mechanism* randomizes each sensitive column on its own, or all of them jointly, in which case
the answer is a set of possible groups.
"""

import numpy as np

from core.datasets.spec import Mode
from core.datasets.summary import Counts
from core.fairness.measures.decisions import Estimator
from core.fields import Documented
from core.methods.auxiliary.inference import Inference
from core.privacy.subset_selection import Mechanism, SubsetSelection
from core.report.subject import Subject

_STATEMENTS = {
    "randomized": "The private values were randomized before the service saw them. Epsilon is the "
    "uploader's word: one stated too large cannot be detected, and would understate every gap.",
    "raw": "The service randomized the private values once, with operating-system randomness, and "
    "erased the upload. It had to be trusted with the true values until then.",
    "clean": "The attribute was used as it is. No privacy is claimed.",
    "simulate": "The randomization is simulated and the truth is kept. No privacy is claimed.",
}
"""What each mode of upload promises, and whom it asks people to trust."""
_PROBABILITIES_STORED = " The probabilities are stored as they are, and are not randomized."


class ColumnPrivacy(Documented):
    """The noise in one sensitive column."""

    name: str
    epsilon: float | None
    flip_probability: float
    """The chance that a private row answers another group than its own."""


class Privacy(Documented):
    """How the attribute was protected."""

    mode: Mode
    epsilon: float | None
    """The privacy budget of all the sensitive columns together."""
    mechanism: Mechanism = "per_column"
    flip_probability: float
    """The chance that a private row answers another group than its own, or a set without it."""
    columns: list[ColumnPrivacy]
    counts: Counts
    """How many rows of the whole dataset have a true answer, a randomized one, or none."""
    measured_counts: Counts
    """The same counts, among the rows that this report measures."""
    estimator: Estimator
    """How the noise was removed from the figures."""
    statement: str
    """In words, what the upload's mode promises and whom it asks people to trust."""
    inference: Inference | None = None
    """For a training job, how well the features alone give the attribute away."""


def describe_privacy(subject: Subject) -> Privacy:
    """Return the report's account of how the attribute was protected.

    Its `counts` are of the whole dataset. The rest is about the rows that got a decision.
    """
    spec, summary = subject.all_rows.description
    rows = subject.decided_rows.rows
    attribute = rows.attribute
    columns = [
        ColumnPrivacy(
            name=column.name, epsilon=column.epsilon, flip_probability=column.flip_probability
        )
        for column in attribute.columns
    ]
    # If all the columns were randomized as one value, this is the number of possible values.
    if combinations := attribute.columns[0].joint_values:
        epsilon = columns[0].epsilon or 0
        truth_chance = SubsetSelection(combinations, epsilon).truth_chance
    else:
        epsilon = sum(column.epsilon or 0 for column in columns)
        truth_chance = float(np.prod([1 - column.flip_probability for column in columns]))
    statement = _STATEMENTS[spec.mode]
    if attribute.probabilities is not None and spec.is_protected:
        statement += _PROBABILITIES_STORED
    return Privacy(
        mode=spec.mode,
        epsilon=epsilon or None,
        mechanism=spec.mechanism,
        flip_probability=1 - truth_chance,
        columns=columns,
        counts=summary.counts,
        measured_counts=Counts.of(attribute, rows.sampling),
        # Which estimator was used depends on the columns that this report groups people by.
        estimator=attribute.estimator(subject.view.grouped),
        statement=statement,
        inference=subject.training.inference if subject.training else None,
    )
