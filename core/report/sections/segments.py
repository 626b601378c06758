"""Repeat the report within each *segment*: the rows that share a value of one column."""

import numpy as np

from core.fairness.estimate import MIN_PEOPLE
from core.fairness.verdict.decide import Judgement, Verdict, decide
from core.report.sections.groups import Breakdown, break_down
from core.report.sections.verdict import gather_evidence
from core.report.subject import Subject
from core.report.view import View


class Segment(Breakdown):
    """The figures and the verdict within one segment."""

    rows: int
    verdict: Verdict | None
    judgement: Judgement | None


def measure_segments(subject: Subject) -> dict[str, Segment] | None:
    """Return, by name, each segment that has enough people to show.

    Each is measured as an audit of its rows alone would be. That includes its rows with no
    prediction, since a verdict must survive them.
    """
    segments = subject.all_rows.segments
    if segments is None:
        return None
    predictions = subject.all_predictions.without_attribution()
    measured = {}
    for code, name in enumerate(segments.names):
        positions = np.flatnonzero(segments.codes == code)
        part = Subject(subject.plan, subject.all_rows.take(positions), predictions.take(positions))
        sampling = part.decided_rows.rows.sampling
        if sampling.count_people() < MIN_PEOPLE:
            continue
        view = View.of(part.decided_rows.without_small_groups(), part.predictions)
        verdict, judgement = decide(subject.plan.target, gather_evidence(part, view))
        measured[name] = Segment(
            **dict(break_down(view)),
            rows=sampling.count_rows(),
            verdict=verdict,
            judgement=judgement,
        )
    return measured
