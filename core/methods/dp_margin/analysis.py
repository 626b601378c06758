"""What the noise did to each group's true positive rate. For the data's owner only."""

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.measure import POSITIVES
from core.fairness.weights import row_weights
from core.methods.dp_margin.scorer import UnitRows
from core.methods.settings import DpMarginSettings
from core.model.encoder import Features
from core.privacy.erm import ALPHA, Release
from core.report.build import Measured
from core.report.types import Deviation, GroupMargins, ModelPrivacy

_BINS = 20
_STATEMENT = (
    "The guarantee covers the model file, its encoder included. This report is exact and not "
    "private, so it is for the data's owner only."
)


def explain(
    settings: DpMarginSettings,
    delta: float,
    release: Release,
    unit: UnitRows,
    cut: float,
    features: Features,
    measured: Measured,
    ordinary: Bools,
    private: Bools,
) -> ModelPrivacy:
    analysis = release.analyse()
    parts = [
        (rows @ analysis.twin - cut, analysis.positive_chance(rows, cut))
        for rows in map(unit.of, features.parts())
    ]
    margins, chances = (np.concatenate(column) for column in zip(*parts, strict=True))
    twin = margins >= 0

    weights, _ = row_weights(measured.attribute, measured.labels, twin, measured.prior)
    weights[measured.labels != 1] = 0
    reach = max(float(np.quantile(np.abs(margins), 0.99)), 1e-6)
    edges = np.linspace(-reach, reach, _BINS + 1)
    measurable = measured.fairness(twin).tally.rates(POSITIVES).measurable

    def group_margins(name: str, weight: Floats) -> GroupMargins:
        share = weight / weight.sum()
        # Rows have norm 1, so coefficients within λ of the twin's move no margin by more than λ.
        near = np.abs(margins) <= analysis.radius
        histogram = np.histogram(margins.clip(-reach, reach), edges, weights=share)[0]
        return GroupMargins(
            name=name,
            histogram=np.maximum(histogram, 0).tolist(),
            bound_low=-np.clip(share @ (near & twin), 0, 1),
            bound_high=np.clip(share @ (near & ~twin), 0, 1),
            predicted_change=share @ (chances - twin),
            observed_change=share @ (private.astype(float) - twin),
        )

    groups = [
        group_margins(name, weights[:, place])
        if measurable[place]
        else GroupMargins(
            name=name, reason="The group has too few rows with a positive label to measure."
        )
        for place, name in enumerate(measured.attribute.groups)
    ]
    distance = float(np.linalg.norm(release.coefficients - analysis.twin))
    return ModelPrivacy(
        model_epsilon=settings.model_epsilon,
        delta=delta,
        public_schema="observed" if settings.public_schema == "observed" else "declared",
        statement=_STATEMENT,
        noise=release.noise,
        true_positive_rate_gaps={
            "ordinary": measured.fairness(ordinary).gap("equal_opportunity"),
            "twin": measured.fairness(twin).gap("equal_opportunity"),
            "private": measured.fairness(private).gap("equal_opportunity"),
        },
        deviation=Deviation(
            alpha=ALPHA, radius=analysis.radius, source=analysis.source, observed=distance
        ),
        margin_edges=edges.tolist(),
        groups=groups,
    )
