"""The section that says how the rows were sampled, and what that costs in precision."""

from core.fields import Documented
from core.report.subject import Subject


class Sampled(Documented):
    """The measured rows, where they are not independent people of equal weight."""

    people: int
    """How many distinct people the rows are about."""
    clusters: int | None
    """How many sets of rows were sampled together, such as households. Null if none were."""
    weighted: bool
    """The rows have sampling weights."""
    design_effect: float | None
    """The selection rates' variance, over that from as many independent people of equal weight.
    The study planner, which works out sample sizes, takes this figure."""


def describe_sampling(subject: Subject) -> Sampled | None:
    """Return the section, or None if each row is an independent person of equal weight."""
    sampling = subject.decided_rows.rows.sampling
    if sampling.is_plain:
        return None
    return Sampled(
        people=sampling.count_people(),
        clusters=sampling.count_clusters(),
        weighted=sampling.weights is not None,
        design_effect=subject.view.grouped.design_effect(),
    )
