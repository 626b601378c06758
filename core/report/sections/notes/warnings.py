"""The section that warns of whatever could mislead a reader of the figures or the verdict.

The *verdict* says whether the model keeps to the user's *limit* on how far groups may differ. A
*gap* is the highest group's rate minus the lowest's, and the *constraint* says which rates those
are. A *segment* is the rows that share a value of one column, such as a region.
"""

from dataclasses import replace

from core.fairness.estimate import MIN_PEOPLE
from core.fairness.estimation.reference import ComparisonSettings
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.target import POSITIVES, Constraint, conditions_of
from core.fairness.verdict.decide import decide
from core.report.sections.segments import measure_segments
from core.report.sections.training.protected_columns import protected_column_notes
from core.report.sections.verdict import whole_evidence, whole_verdict
from core.report.subject import Subject
from core.tables.names import quote, quote_all

_SMALL_GROUPS_HIDDEN = (
    f"The people of groups of fewer than {MIN_PEOPLE} are left out of every figure, so that "
    "their decisions do not follow by subtraction."
)


def list_warnings(subject: Subject) -> list[str]:
    """Return every warning, from those about the verdict down to those about the upload."""
    warnings = _beyond_the_verdict(subject)
    warnings += [note.message for note in protected_column_notes(subject)]
    if subject.training:
        warnings += subject.training.fit.warnings
    warnings += _about_the_figures(subject)
    warnings += subject.predictions.warnings
    if subject.measured.rows is not subject.decided_rows.rows:
        warnings.append(_SMALL_GROUPS_HIDDEN)
    return warnings + subject.measured.description.summary.warnings


def _about_the_figures(subject: Subject) -> list[str]:
    """Warn of anything that makes a small gap say less than it seems to."""
    evidence, predictions = subject.once(whole_evidence), subject.predictions
    warnings = list(evidence.doubts)
    if evidence.one_class:
        positive = subject.measured.rows.sampling.mean(predictions.decisions)
        warnings.append(
            f"The model predicts nearly one class: {positive:.1%} of its decisions are positive. "
            f"Its gaps are small for that reason alone. {predictions.one_class_advice}"
        )
    if evidence.worse_than_constant:
        warnings.append(
            "On the measured rows the model does worse than giving everyone the same decision, so "
            "a small gap says little. If its scores or decisions were read the wrong way round, so "
            "is every figure here."
        )
    warnings += _left_out(evidence.grouped, subject.plan.target.constraint)
    if evidence.grouped.disclosure_contradicted:
        warnings.append(
            "Disclosure was taken to be random, but the clean and private rows disagree beyond "
            "chance. The inverse estimator, which does not assume it, was used instead."
        )
    return warnings


def _beyond_the_verdict(subject: Subject) -> list[str]:
    """Warn of pairs of groups and of segments that are clearly past the limit, where the verdict
    does not cover them and so looks better."""
    target, evidence = subject.plan.target, subject.once(whole_evidence)
    verdict, _ = subject.once(whole_verdict)
    if verdict in (None, "not_met"):
        return []
    warnings, comparing = [], evidence.grouped.comparing
    if comparing.stated_reference is not None or comparing.min_share:
        every_pair = replace(evidence.grouped, comparing=ComparisonSettings())
        _, judgement = decide(target, replace(evidence, grouped=every_pair, alternatives={}))
        if judgement and judgement.furthest:
            lower, higher = map(quote, judgement.furthest)
            warnings.append(
                f"The groups {lower} and {higher} are clearly further apart than the limit. The "
                "verdict does not compare them, because of reference_group or min_share."
            )
    segments = subject.once(measure_segments) or {}
    if past := [name for name, segment in segments.items() if segment.verdict == "not_met"]:
        warnings.append(f"Within these segments the limit is not met: {quote_all(past)}.")
    return warnings


def _left_out(grouped: GroupedDecisions, constraint: Constraint) -> list[str]:
    """Name the groups that the gap leaves out, for too few people or too few with a label."""
    if not (left_out := grouped.gap(constraint).left_out):
        return []
    is_large = dict(zip(grouped.names, grouped.rates().measurable, strict=True))
    warnings = []
    if small := [name for name in left_out if not is_large[name]]:
        warnings.append(
            f"Groups too small to measure were left out of the gap: {quote_all(small)}. "
            "More rows, or pooling them with merge_groups, would bring them in."
        )
    for labels in conditions_of(constraint, grouped.positive_is_favorable):
        rates, label_name = grouped.rates(labels), "positive" if labels == POSITIVES else "negative"
        # The groups that have "no" such labels, and those that have "too few".
        by_amount: dict[str, list[str]] = {}
        for name, measurable, people in zip(
            grouped.names, rates.measurable, rates.people, strict=True
        ):
            if is_large[name] and not measurable:
                by_amount.setdefault("too few" if people else "no", []).append(name)
        warnings += [
            f"Groups that have {amount} {label_name} labels were left out of the gap: "
            f"{quote_all(names)}."
            for amount, names in by_amount.items()
        ]
    return warnings
