"""What the requests of all kinds of job share: their dataset, and how they are stored."""

from typing import Any

from core.fairness.target import Target
from core.fields import Name, OneOrMore, Scores, Strict

_LIMIT_FIELDS = ("max_gap", "min_ratio", "tolerance")
"""The fields that can each set the limit that a model is judged by."""


class OnDataset(Strict):
    """A request for work on one dataset."""

    dataset_id: Name
    """A dataset's id, or `latest` for the project's newest."""


class ColumnFields(Strict):
    """The fields that say how to read a column of scores or decisions that were made elsewhere."""

    favorable_prediction: OneOrMore = []
    """What people want in the column: one or more of its values, or `high` or `low` for scores."""
    higher_score_means: Name | None = None
    """The label value that high scores predict."""
    positive_prediction: OneOrMore = []
    """The decision that predicts the positive label. It may be a list. Every other value is then
    negative."""
    no_score_values: Scores = []
    """Values that stand for no score, such as a bureau's 9999. Their rows have no prediction."""
    real_score_values: Scores = []
    """Values that are real scores, though many rows share them and they lie far from the rest."""

    def column_fields(self) -> dict[str, Any]:
        """Return those of these fields that were given, by name."""
        fields = {name: getattr(self, name) for name in ColumnFields.model_fields}
        return {name: value for name, value in fields.items() if value}

    def require_one_kind_of_column(self, *, has_threshold: bool) -> None:
        """Refuse a request that has both fields for scores and the field for decisions."""
        for_scores = self.higher_score_means or self.no_score_values or self.real_score_values
        if self.positive_prediction and (has_threshold or for_scores):
            raise ValueError(
                "positive_prediction is for decisions, and the request has fields for scores: "
                "give one or the other, not both"
            )
        if set(self.no_score_values) & set(self.real_score_values):
            raise ValueError("a value cannot be in both no_score_values and real_score_values")


def as_stored(request: Strict) -> dict[str, Any]:
    """Return every setting of a request, defaults included, as JSON that can be submitted again."""
    fields = request.model_dump(mode="json", exclude_none=True)
    for name in ("controls", "drivers", "drop_features", "add_features"):
        if not fields.get(name):  # These are left out unless they were asked for.
            fields.pop(name, None)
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
