"""Warnings about the measured figures themselves."""

from dataclasses import replace

from core.fairness.estimation.reference import Comparing
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.target import POSITIVES, Constraint, Target, conditions_of
from core.fairness.verdict.decide import Evidence, Verdict, decide
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Segment
from core.tables.names import quote, quote_all


def measuring_warnings(
    measured: MeasuredRows, predictions: Predictions, evidence: Evidence, constraint: Constraint
) -> list[str]:
    warnings = list(evidence.doubts)
    if evidence.one_class:
        positive = measured.rows.sampling.mean(predictions.decisions)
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
    warnings += _left_out(evidence.grouped, constraint)
    if evidence.grouped.disclosure_contradicted:
        warnings.append(
            "Disclosure was taken to be random, but the clean and private rows disagree beyond "
            "chance. The inverse estimator, which does not assume it, was used instead."
        )
    return warnings


def verdict_warnings(
    target: Target, evidence: Evidence, verdict: Verdict | None, segments: dict[str, Segment]
) -> list[str]:
    """What the verdict does not cover, and is clearly past the limit."""
    if verdict in (None, "not_met"):
        return []
    warnings, comparing = [], evidence.grouped.comparing
    if comparing.stated is not None or comparing.min_share:
        every_pair = replace(evidence.grouped, comparing=Comparing())
        _, judgement = decide(target, replace(evidence, grouped=every_pair, alternatives={}))
        if judgement and judgement.furthest:
            lower, higher = map(quote, judgement.furthest)
            warnings.append(
                f"The groups {lower} and {higher} are clearly further apart than the limit. The "
                "verdict does not compare them, because of reference_group or min_share."
            )
    if past := [name for name, segment in segments.items() if segment.verdict == "not_met"]:
        warnings.append(f"Within these segments the limit is not met: {quote_all(past)}.")
    return warnings


def _left_out(grouped: GroupedDecisions, constraint: Constraint) -> list[str]:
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
        rates, kind = grouped.rates(labels), "positive" if labels == POSITIVES else "negative"
        by_amount: dict[str, list[str]] = {}
        for name, measurable, people in zip(
            grouped.names, rates.measurable, rates.people, strict=True
        ):
            if is_large[name] and not measurable:
                by_amount.setdefault("too few" if people else "no", []).append(name)
        warnings += [
            f"Groups that have {amount} {kind} labels were left out of the gap: {quote_all(names)}."
            for amount, names in by_amount.items()
        ]
    return warnings
