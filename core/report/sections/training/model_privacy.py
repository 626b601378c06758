"""What a private model's noise did to each group's true positive rate. For the owner only."""

import numpy as np

from core.arrays import Floats
from core.fairness.estimation.gaps import gap
from core.fairness.estimation.means import group_means, paired_change
from core.fairness.target import POSITIVES
from core.methods.task import Guarantee, TwinScores
from core.privacy.erm import ALPHA
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Deviation, GroupMargins, ModelPrivacy

_BINS = 20
_COVERS_ALL = "The guarantee covers the model file, its encoder included."
_COVERS_COEFFICIENTS = (
    "The guarantee covers the coefficients only. The file also publishes the dataset's own exact "
    "ranges and categories, with no protection."
)
_NOT_THE_REPORT = "This report is exact and not private, so it is for the data's owner only."
_TOO_FEW = "The group has too few rows with a positive label to measure."


def explain_noise(
    guarantee: Guarantee,
    twin: TwinScores,
    measured: MeasuredRows,
    *,
    ordinary: Predictions,
    private: Predictions,
) -> ModelPrivacy:
    reach = max(float(np.quantile(np.abs(twin.margins), 0.99)), 1e-6)
    edges = np.linspace(-reach, reach, _BINS + 1)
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
            name: gap([measured.grouped(own).rates(POSITIVES)], names)
            for name, own in models.items()
        },
        deviation=Deviation(
            alpha=ALPHA, radius=twin.radius, source=twin.radius_source, observed=twin.distance
        ),
        margin_edges=edges.tolist(),
        groups=_group_margins(twin, measured, private, edges),
    )


def _group_margins(
    twin: TwinScores, measured: MeasuredRows, private: Predictions, edges: Floats
) -> list[GroupMargins]:
    accepted, sampling = twin.margins >= 0, measured.rows.sampling
    membership, positives = (
        measured.grouped_by_row(private.deciding(accepted)).membership,
        measured.rows.labels == 1,
    )
    # Rows have norm 1, so coefficients within λ of the twin's move no margin by more than λ.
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
