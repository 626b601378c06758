"""The report within each segment."""

from dataclasses import replace

import numpy as np

from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.target import Target
from core.fairness.verdict.decide import decide
from core.report.evidence import gather_evidence
from core.report.measured import MeasuredRows, Predictions
from core.report.sections.groups import view_of
from core.report.types import Segment


def measure_segments(
    measured: MeasuredRows, predictions: Predictions, target: Target
) -> dict[str, Segment] | None:
    """Each is measured as an audit of its rows alone would be. Rows with no prediction are still
    among these, since a verdict must survive them."""
    if (segments := measured.segments) is None:
        return None
    found, predictions = {}, replace(predictions, attribution=None)
    for code, name in enumerate(segments.names):
        places = np.flatnonzero(segments.codes == code)
        everyone = measured.take(places), predictions.take(places)
        own, decided = everyone[0].decided(everyone[1])
        if own.rows.sampling.count_people() < FEWEST_PEOPLE:
            continue
        view = view_of(own.without_small_groups(), decided)
        verdict, judgement = decide(target, gather_evidence(view, *everyone, target))
        found[name] = Segment(
            **dict(view.breakdown()),
            rows=own.rows.sampling.count_rows(),
            verdict=verdict,
            judgement=judgement,
        )
    return found
