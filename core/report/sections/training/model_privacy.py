"""The section on how a private model's noise changed each group's true positive rate.

A *private* model is differentially private: random noise in its training hides any one row. It is
compared with an *ordinary* model, and with its *twin*, which is trained in the same way but without
that noise. A row's *margin* is its signed distance from the twin's decision boundary, so only rows
with small margins can have been flipped. No noise is added to these figures, so the model's
guarantee does not cover them.
"""

from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import ConfigDict, Field

from core.arrays import Floats
from core.fairness.estimate import Gap
from core.fairness.estimation.gaps import gap
from core.fairness.estimation.means import group_means, paired_change
from core.fairness.target import POSITIVES
from core.fields import Documented
from core.predictions.predictions import Predictions
from core.privacy.erm import ALPHA
from core.report.measured import MeasuredRows
from core.report.sections.training.companions import baseline_predictions
from core.report.subject import Subject

if TYPE_CHECKING:  # Reading a stored report must not load the code that runs models.
    from core.methods.task import TwinScores

_BINS = 20
"""The bars in each group's histogram of margins. More would be too noisy for small groups."""
_COVERS_ALL = "The guarantee covers the model file, its encoder included."
_COVERS_COEFFICIENTS = (
    "The guarantee covers the coefficients only. The file also publishes the dataset's own exact "
    "ranges and categories, with no protection."
)
_NOT_THE_REPORT = "This report is exact and not private, so it is for the data's owner only."
_TOO_FEW = "The group has too few rows with a positive label to measure."


class GroupMargins(Documented):
    """One group's held-out rows with a positive label, as the noise-free twin scores them."""

    name: str
    histogram: list[float] | None = None
    """The share of the rows whose margin is in each bin of `margin_edges`, corrected for any
    randomization of the groups that people reported."""
    bound_low: float | None = None
    bound_high: float | None = None
    """With probability 1 - alpha, the noise changes the true positive rate by an amount between
    `bound_low` and this."""
    predicted_change: float | None = None
    """The change that the noise makes on average."""
    observed_change: float | None = None
    """The change that it made in the released model."""
    reason: str | None = None
    """Why the group has no figures, if it has none."""


class Deviation(Documented):
    """How far the noise moves the coefficients: P(‖private - twin‖ > lambda) ≤ alpha."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    alpha: float
    radius: float = Field(validation_alias="lambda", serialization_alias="lambda")
    source: str
    """How lambda was found."""
    observed: float
    """The distance between the released model's coefficients and the twin's."""


class ModelPrivacy(Documented):
    """The differential privacy of a model's file, and what its noise did to the groups."""

    model_epsilon: float
    delta: float
    neighbours: Literal["replace_one"] = "replace_one"
    """The guarantee compares datasets in which one row is replaced by another."""
    public_schema: Literal["private", "observed", "declared"]
    """Where the features' ranges and categories came from: a private estimate, the dataset's exact
    values (`observed`), or the user (`declared`)."""
    statement: str
    noise: dict[str, float]
    """The scale of each kind of noise that was added."""
    true_positive_rate_gaps: dict[Literal["ordinary", "twin", "private"], Gap]
    deviation: Deviation
    margin_edges: list[float]
    groups: list[GroupMargins]


def explain_noise(subject: Subject) -> ModelPrivacy | None:
    """Return the section, or None if the job did not train a private model."""
    training = subject.training
    if not (training and training.companions):
        return None
    guarantee, twin = training.fit.guarantee, training.companions.twin
    if not (guarantee and twin):
        return None
    measured, private = subject.measured, subject.predictions
    ordinary = baseline_predictions(subject) or private
    # The histogram spans all but the largest 1% of the margins, which fall in its end bars.
    largest_shown = max(float(np.quantile(np.abs(twin.margins), 0.99)), 1e-6)
    edges = np.linspace(-largest_shown, largest_shown, _BINS + 1)
    models = {"ordinary": ordinary, "twin": private.deciding(twin.margins >= 0), "private": private}
    names = measured.rows.attribute.groups
    covers = _COVERS_COEFFICIENTS if guarantee.public_schema == "observed" else _COVERS_ALL
    return ModelPrivacy(
        model_epsilon=guarantee.epsilon,
        delta=guarantee.delta,
        public_schema=guarantee.public_schema,
        statement=f"{covers} {_NOT_THE_REPORT}",
        noise=guarantee.noise,
        true_positive_rate_gaps={
            name: gap([measured.grouped(predictions).rates(POSITIVES)], names)
            for name, predictions in models.items()
        },
        deviation=Deviation(
            alpha=ALPHA, radius=twin.radius, source=twin.radius_source, observed=twin.distance
        ),
        margin_edges=edges.tolist(),
        groups=_group_margins(twin, measured, private, edges),
    )


def _group_margins(
    twin: "TwinScores", measured: MeasuredRows, private: Predictions, edges: Floats
) -> list[GroupMargins]:
    """Return, for each group's rows with a positive label, the histogram of their margins, and how
    far the noise could, should and did change their rate of positive decisions."""
    sampling = measured.rows.sampling
    accepted, positives = twin.margins >= 0, measured.rows.labels == 1
    membership = measured.grouped_by_row(private.deciding(accepted)).membership
    # Rows have norm 1, so coefficients within this radius of the twin's move no margin by more.
    near = np.abs(twin.margins) <= twin.radius
    can_fall, can_rise = (
        group_means(membership, near & side, positives, sampling) for side in (accepted, ~accepted)
    )
    predicted, observed = (
        paired_change(membership, accepted, after, positives, sampling).value
        for after in (twin.positive_chances, private.decisions)
    )
    mass, margins = sampling.weighted(positives), twin.margins.clip(edges[0], edges[-1])

    def histogram(group: int) -> list[float]:
        """Return the share of one group's positive rows in each bar. The membership weights correct
        it for any randomization of the groups that people reported."""
        weights = mass * membership.weights[membership.pattern, group]
        shares = np.histogram(margins, edges, weights=weights / weights.sum())[0]
        return [max(share, 0) for share in shares.tolist()]

    return [
        GroupMargins(
            name=name,
            histogram=histogram(group),
            bound_low=-can_fall.value[group],
            bound_high=can_rise.value[group],
            predicted_change=predicted[group],
            observed_change=observed[group],
        )
        if can_fall.measurable[group]
        else GroupMargins(name=name, reason=_TOO_FEW)
        for group, name in enumerate(measured.rows.attribute.groups)
    ]
