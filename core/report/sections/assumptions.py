"""What a report's figures take on trust, in sentences."""

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.target import NO_LABEL
from core.report.measured import MeasuredRows, Predictions
from core.tables.names import quote


def list_assumptions(
    measured: MeasuredRows, predictions: Predictions, grouped: GroupedDecisions, *, is_outside: bool
) -> list[str]:
    spec, rows, outcome = measured.description.spec, measured.rows, predictions.outcome
    unit = "rows" if rows.sampling.people is None else "people"
    if rows.sampling.clusters is not None:
        unit = "clusters"
    was_randomized = spec.mode == "randomized" and bool(rows.attribute.private_rows.any())
    correction = rows.attribute.correction
    method = correction.method if correction and rows.attribute.estimated_rows.any() else None
    sentences = {
        "The probabilities are right on average, and say nothing about the decisions or the other "
        "columns that the group does not. Names and addresses usually do say more, so neither the "
        "regression nor the weighted figure is a bound: the true gap may be larger or smaller.": (
            method == "regression"
        ),
        "Whether someone answered depends only on what is in the table: the features, the label, "
        "the decision and the probabilities. That was checked, but a slight dependence on their "
        "group can pass.": method == "corrected",
        f"The {unit} are independent of each other, and are a sample of those that the model will "
        "meet.": True,
        "The private answers were randomized at the stated epsilon.": was_randomized,
        "The predictions were not made from the randomized answers. That was checked, but a slight "
        "use of them can pass.": was_randomized and is_outside,
        "The model is given the randomized answers, and each rate is its mean over their noise.": (
            predictions.under_each_answer is not None
        ),
        "Those who disclosed are a random sample.": (
            grouped.is_efficient and rows.attribute.disclosure == "random"
        ),
        "The rows with an unknown attribute do not hide opposite selections, such as one group's "
        "rejections beside another's approvals. A verdict of met holds even if they all belong to "
        "any one group.": (grouped.unknown_share > 0),
        "The rows with no prediction do not hide opposite decisions for different groups. A "
        "verdict of met holds with all of them favorable, and with all of them unfavorable.": (
            predictions.undecided is not None
        ),
        "The rows with no label are like those with one, for the figures that need a label.": (
            rows.labels.min() < rows.labels.max() == NO_LABEL
        ),
        "The controls are fair things to adjust for. Each number acts in a straight line, and the "
        "same way for every group.": measured.controls is not None,
        "The drivers are those of a stand-in for the model, made from this file's columns. They "
        "show what goes with the scores, which need not be what caused them.": (
            is_outside and predictions.attribution is not None
        ),
        f"No favorable_label was given, so {quote(outcome.favorable)} stands as the outcome that "
        "people want. Equal opportunity rests on that. An impact ratio is met only if it is met "
        "both ways round.": not outcome.knows_favorable,
    }
    return [sentence for sentence, holds in sentences.items() if holds]
