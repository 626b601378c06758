"""What the requests of all kinds of job share: their dataset, and how they are stored."""

from typing import Any

from core.fairness.target import Target
from core.fields import Name, Strict

_LIMIT_FIELDS = ("max_gap", "min_ratio", "tolerance")
"""The fields that can each set the limit that a model is judged by."""


class OnDataset(Strict):
    """A request for work on one dataset."""

    dataset_id: Name
    """A dataset's id, or `latest` for the project's newest."""


def as_stored(request: Strict) -> dict[str, Any]:
    """Return every setting of a request, defaults included, as JSON that can be submitted again."""
    fields = request.model_dump(mode="json", exclude_none=True)
    for section in ("controls", "drivers"):  # These are left out unless they were asked for.
        if not fields.get(section):
            fields.pop(section, None)
    if fields.get("test_column"):  # A request may not give both.
        del fields["test_fraction"]
    # An empty list of names is written as null, which `exclude_none` does not see.
    return {name: value for name, value in fields.items() if value is not None}


def inherited_target(request: Target, job: dict[str, Any]) -> dict[str, Any]:
    """Return the request's constraint and limit, taking what it lacks from a stored job's request.

    The *constraint* says which rates should match, and the *limit* says how closely.
    """
    stated = request.model_dump(
        include={"constraint", *_LIMIT_FIELDS}, exclude_unset=True, exclude_none=True
    )
    constraint = job.get("constraint", request.constraint)
    if stated.keys() & _LIMIT_FIELDS:
        # A ratio is for demographic parity alone, so it cannot take another constraint.
        return {"constraint": request.constraint if request.min_ratio else constraint} | stated
    if stated.get("constraint", constraint) != constraint:  # The job's limit was for another gap.
        return stated
    return {"constraint": constraint} | {name: job[name] for name in _LIMIT_FIELDS if name in job}
