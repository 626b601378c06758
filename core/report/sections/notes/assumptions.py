"""The section that says, in sentences, what a report's figures take on trust.

A person's *answer* is the group, such as sex, that they reported: truthfully (*disclosed*), or with
random noise added for privacy (*randomized*, or *private*). Some datasets also give each row
estimated *probabilities* of each group, such as from names and addresses.
"""

from collections.abc import Iterator

from core.report.subject import Subject
from core.tables.names import quote


def list_assumptions(subject: Subject) -> list[str]:
    """Return a sentence for each assumption that this report rests on."""
    return [
        *_about_probabilities(subject),
        *_about_sampling_and_noise(subject),
        *_about_missing_values(subject),
        *_about_the_request(subject),
    ]


def _about_probabilities(subject: Subject) -> Iterator[str]:
    """Yield what is assumed where some people's groups are estimated from probabilities."""
    attribute = subject.measured.rows.attribute
    if attribute.correction is None or not attribute.estimated_rows.any():
        return
    if attribute.correction.method == "regression":
        yield (
            "The probabilities are right on average, and say nothing about the decisions or the "
            "other columns that the group does not. Names and addresses usually do say more, so "
            "neither the regression nor the weighted figure is a bound: the true gap may be larger "
            "or smaller."
        )
    else:
        yield (
            "Whether someone answered depends only on what is in the table: the features, the "
            "label, the decision and the probabilities. That was checked, but a slight dependence "
            "on their group can pass."
        )


def _about_sampling_and_noise(subject: Subject) -> Iterator[str]:
    """Yield what is assumed of how the rows were drawn, and of how the answers were randomized."""
    rows, predictions = subject.measured.rows, subject.predictions
    unit = "rows" if rows.sampling.people is None else "people"
    if rows.sampling.clusters is not None:
        unit = "clusters"
    yield (
        f"The {unit} are independent of each other, and are a sample of those that the model will "
        "meet."
    )
    if subject.measured.description.spec.mode == "randomized" and rows.attribute.private_rows.any():
        yield "The private answers were randomized at the stated epsilon."
        if predictions.is_outside:
            yield (
                "The predictions were not made from the randomized answers. That was checked, but "
                "a slight use of them can pass."
            )
    if predictions.sees_answers:
        yield (
            "The model is given the randomized answers, and each rate is its mean over their noise."
        )
    if subject.view.grouped.is_efficient and rows.attribute.disclosure == "random":
        yield "Those who disclosed are a random sample."


def _about_missing_values(subject: Subject) -> Iterator[str]:
    """Yield what is assumed of the rows that lack an attribute, a prediction or a label."""
    if subject.view.grouped.unknown_share > 0:
        yield (
            "The rows with an unknown attribute do not hide opposite selections, such as one "
            "group's rejections beside another's approvals. A verdict of met holds even if they "
            "all belong to any one group."
        )
    if subject.predictions.undecided is not None:
        yield (
            "The rows with no prediction do not hide opposite decisions for different groups. A "
            "verdict of met holds with all of them favorable, and with all of them unfavorable."
        )
    labelled = subject.measured.rows.labelled
    if labelled.any() and not labelled.all():
        yield "The rows with no label are like those with one, for the figures that need a label."


def _about_the_request(subject: Subject) -> Iterator[str]:
    """Yield what is assumed because of what the user asked for, or did not say."""
    predictions = subject.predictions
    if subject.measured.controls is not None:
        yield (
            "The controls are fair things to adjust for. Each number acts in a straight line, and "
            "the same way for every group."
        )
    if predictions.is_outside and predictions.attribution is not None:
        yield (
            "The drivers are those of a stand-in for the model, made from this file's columns. "
            "They show what goes with the scores, which need not be what caused them."
        )
    yield from _about_the_direction(subject)


def _about_the_direction(subject: Subject) -> Iterator[str]:
    """Yield what is assumed of which decision and which label people want."""
    predictions = subject.predictions
    column, outcome = predictions.column, predictions.outcome
    if column is None or column.is_tied_to_label:
        if not predictions.knows_favorable_decision:
            yield (
                f"No favorable_label was given, so {quote(outcome.favorable)} stands as the "
                "outcome that people want. Equal opportunity rests on that. An impact ratio is met "
                "only if it is met both ways round."
            )
        return
    if not column.knows_favorable:
        yield (
            f"No favorable_prediction was given, so {quote(column.favorable)} stands as what "
            "people want. An impact ratio is met only if it is met both ways round."
        )
    if subject.measured.rows.labelled.any():
        yield (
            f"For the figures that need a label, {quote(column.favorable)} in {quote(column.name)} "
            f"predicts {quote(outcome.favorable)}. The data does not clearly show that."
        )
