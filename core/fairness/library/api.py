"""The library's two functions and their results. `docs/library.md` is the manual.

Some or all of the people may have given their group through randomized response, which keeps the
truth with chance e^ε / (e^ε + k - 1) among k groups. Every figure here is corrected for that noise,
by the same estimator and the same verdict as the service's.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from core.arrays import Ints
from core.fairness.estimate import Estimate, Gap
from core.fairness.estimation.means import group_means
from core.fairness.estimation.reference import choose_reference
from core.fairness.library.inputs import (
    GroupAnswers,
    GroupValue,
    Options,
    read_amounts,
    read_labels,
    read_sampling,
    read_settings,
    read_yes_no,
)
from core.fairness.measures.decisions import Gaps, Group, GroupedDecisions
from core.fairness.measures.performance import predicts_one_class, runs_against_labels
from core.fairness.measures.score_bins import quantile_of
from core.fairness.target import Constraint, Target
from core.fairness.verdict.decide import Evidence, Judgement, Verdict, decide

_ASK_FAVORABLE = "Give favorable: True if people want the positive decision, and False if not."


@dataclass(frozen=True)
class Audit:
    """The corrected figures of one set of decisions, and the verdict. Print it for a summary."""

    groups: dict[GroupValue, Group]
    """Each group's figures, such as `selection_rate` and `impact_ratio`, with 95% intervals."""
    gaps: Gaps
    """For each constraint, the highest group's rate minus the lowest's."""
    lowest_impact_ratio: Gap
    """The lowest group's rate of the favorable decision, over the highest's."""
    reference_group: GroupValue | None
    """The group that differences and ratios are taken against. None if it cannot be measured."""
    verdict: Verdict | None
    """`met`, `not_met` or `inconclusive`. It is None if no limit was given."""
    judgement: Judgement | None
    """What the verdict rests on: the limit, the figure that was held to it, and the reasons."""

    @property
    def reasons(self) -> list[str]:
        """Return what stands in the way of `met`, other than an interval past the limit."""
        return list(self.judgement.reasons) if self.judgement else []

    def __str__(self) -> str:
        figures = {f"rate of {name}": group.selection_rate for name, group in self.groups.items()}
        figures["demographic parity gap"] = self.gaps.demographic_parity
        for name in ("equal_opportunity", "equalized_odds"):
            if (gap := self.gaps.of(name)).value is not None:
                figures[f"{name.replace('_', ' ')} gap"] = gap
        figures["lowest impact ratio"] = self.lowest_impact_ratio
        lines = [_table(figures, ".3f")]
        if self.verdict:
            lines += [f"verdict: {self.verdict}", *(f"- {reason}" for reason in self.reasons)]
        return "\n".join(lines)


@dataclass(frozen=True)
class AmountComparison:
    """Each group's corrected mean of an amount, with 95% intervals. Print it for a summary."""

    means: dict[GroupValue, Estimate]
    differences: dict[GroupValue, Estimate]
    """Each group's mean minus the reference group's."""
    reference_group: GroupValue

    def __str__(self) -> str:
        figures = {f"mean of {name}": mean for name, mean in self.means.items()}
        for name, difference in self.differences.items():
            if name != self.reference_group:
                figures[f"{name} minus {self.reference_group}"] = difference
        return _table(figures, ",.5g")


def _table(figures: dict[str, Estimate], number_format: str) -> str:
    """Return a line for each figure, with its interval or the reason that it has no value."""
    width = max(map(len, figures))
    lines = []
    for name, figure in figures.items():
        text = figure.reason
        if figure.value is not None:
            numbers = (figure.value, figure.low, figure.high)
            text = "{} ({} to {})".format(*(format(number, number_format) for number in numbers))
        lines.append(f"{name:<{width}}  {text}")
    return "\n".join(lines)


def audit(
    decisions: ArrayLike,
    groups: ArrayLike,
    *,
    epsilon: float | None,
    values: ArrayLike | None = None,
    clean: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    people: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    constraint: Constraint = "demographic_parity",
    max_gap: float | None = None,
    min_ratio: float | None = None,
    favorable: bool | None = None,
    reference_group: GroupValue | None = None,
    min_share: float | None = None,
) -> Audit:
    """Measure yes/no `decisions` by group, correct for randomized answers, and judge a limit.

    `groups` has each row's answer, a string or an integer, with None or NaN for no answer.
    `epsilon` is the ε at which the answers were randomized, or None if they are all true. `values`
    lists the possible answers, and `clean` marks the rows whose answer is true. The decisions must
    have been made without seeing the randomized answers.

    `labels` are the true outcomes, and `weights` are sampling weights. Rows that share a value of
    `people` are one person's, and those that share one of `clusters` were sampled together.

    The limit is `max_gap` between the rates that `constraint` names, or `min_ratio` between the
    rates of the `favorable` decision. With no `favorable`, a ratio must hold for both decisions.
    With a `reference_group`, each group is judged against that one alone. Groups with less than
    `min_share` of the rows are not judged.

    >>> result = audit([1, 0, 0, 0] * 500 + [1, 0] * 1000, ["a"] * 2000 + ["b"] * 2000,
    ...                epsilon=None, max_gap=0.1)
    >>> result.gaps.demographic_parity.value, result.verdict
    (0.25, 'not_met')
    """
    options = read_settings(Options, epsilon=epsilon, min_share=min_share)
    target = read_settings(Target, constraint=constraint, max_gap=max_gap, min_ratio=min_ratio)
    if favorable not in (None, True, False):
        raise ValueError(f"favorable={favorable!r} is not a decision. {_ASK_FAVORABLE}")
    if labels is None and constraint != "demographic_parity":
        raise ValueError(f"{constraint} compares rows that have the same label, so give labels.")

    answers = GroupAnswers.read(groups, values, options.epsilon, clean)
    rows = len(answers.answers)
    hint = "For scores, give `scores >= threshold`."
    is_positive = read_yes_no("decisions", decisions, rows, hint)
    label_codes = read_labels(labels, rows)
    sampling = read_sampling(rows, weights, people, clusters)
    subgroups: dict[str, Ints] = {"decisions": is_positive.astype(np.int8)}
    if labels is not None:
        subgroups["labels"] = label_codes
    answers.require_randomized(sampling, subgroups)

    grouped = GroupedDecisions(
        [str(value) for value in answers.values],
        answers.membership(),
        label_codes,
        is_positive,
        sampling,
        positive_is_favorable=favorable is None or bool(favorable),
        comparing=answers.comparing(reference_group, options.min_share),
    ).merged()
    one_class = predicts_one_class(label_codes, is_positive, sampling)
    evidence = Evidence(
        grouped,
        one_class=one_class,
        worse_than_constant=not one_class
        and runs_against_labels(label_codes, is_positive, sampling),
        open_direction=_ASK_FAVORABLE if favorable is None else None,
        open_label=_ASK_FAVORABLE if favorable is None else None,
    )
    verdict, judgement = decide(target, evidence)
    reference = grouped.reference_name
    return Audit(
        groups=dict(zip(answers.values, grouped.groups(both_ways=favorable is None), strict=True)),
        gaps=grouped.gaps(),
        lowest_impact_ratio=grouped.lowest_ratio(),
        reference_group=None if reference is None else answers.values[grouped.reference.index],
        verdict=verdict,
        judgement=judgement,
    )


def compare_amounts(
    amounts: ArrayLike,
    groups: ArrayLike,
    *,
    epsilon: float | None,
    values: ArrayLike | None = None,
    clean: ArrayLike | None = None,
    weights: ArrayLike | None = None,
    people: ArrayLike | None = None,
    clusters: ArrayLike | None = None,
    reference_group: GroupValue | None = None,
) -> AmountComparison:
    """Return each group's mean of `amounts`, such as salaries, corrected for randomized answers.

    The other arguments are those of `audit`. With no `reference_group`, differences are taken from
    the group with the highest mean.
    """
    options = read_settings(Options, epsilon=epsilon)
    answers = GroupAnswers.read(groups, values, options.epsilon, clean)
    numbers = read_amounts("amounts", amounts, len(answers.answers))
    sampling = read_sampling(len(numbers), weights, people, clusters)
    is_high = numbers > quantile_of(numbers, sampling, 0.5)
    answers.require_randomized(sampling, {"amounts": is_high.astype(np.int8)})

    means = group_means(answers.membership(), numbers, sampling=sampling)
    reference = choose_reference(means, comparing=answers.comparing(reference_group, None))
    return AmountComparison(
        means=dict(zip(answers.values, means.estimates(), strict=True)),
        differences=dict(zip(answers.values, reference.differences(means), strict=True)),
        reference_group=answers.values[reference.index],
    )
