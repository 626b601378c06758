"""Step 3 of `calibrated`: choose the rule's prices, and say what the training rows can show.

A *group* is one value of the sensitive attribute, such as sex. A person's *answer* is the group
that they reported, either truthfully (*disclosed*) or with random noise added for privacy. Its
*membership weights* undo the noise: their expected value is 1 for the true group and 0 for the
others. The *measured* rates are estimated with those weights.

The *rule* decides positive where gain(x) ≥ λ · φ(x). The gain follows from η(x), a row's chance of
a positive label. φ(x) says how much a positive decision for the row adds to each group's rate of
positive decisions, and λ holds a *price* for each rate. φ has a *column* for each group within each
*condition* (a set of rows in which the rates should match), and a last one for everyone.

The limit is a *distance* from parity: the largest gap between rates, or 1 minus their lowest ratio.
An *assurance* is the wanted chance that the report's verdict, on held-out rows, is that the limit
is met. The model aims inside the limit for that (statistics.md, "Assurance"). A rule is *useful* if
it does clearly better than giving everyone the same decision. Step 4 trains trees to imitate the
chosen rule, and those trees are released.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.arrays import Bools, Floats
from core.errors import InputError
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.efficient import blended
from core.fairness.target import Labels
from core.fairness.verdict.sample_size import round_rows
from core.methods.calibrated.aim import Aim
from core.methods.calibrated.dual import Dual
from core.methods.calibrated.path import NOTHING_USEFUL, Choice, Path
from core.methods.calibrated.rates import Rates
from core.methods.calibrated.rule import Predicted, Rule, gains
from core.methods.settings import CalibratedSettings
from core.methods.task import Task
from core.tables.names import quote_all

_FINEST_LIMIT = 0.01
"""The smallest limit that a comparison's standard error is checked against. A limit of zero could
never be shown, so it is taken as one percentage point here."""
_DISTILLING_ERROR_SHARE = 0.04
"""How far the released trees' rates usually are from the rule's, as a share of the whole change
that the prices make to a gap. An assurance allows for it."""
_MAX_MARGIN_SHARE = 0.9
"""The largest share of the distance between equal rates and the limit that an assurance may use up
as its safety margin. With more, only exactly equal rates would do."""


@dataclass(frozen=True)
class Calibration:
    """The chosen prices, and the reasons to doubt that they reach the limit."""

    path: Path
    """The family of rules, from equal rates to no limit, that the choice was made from."""
    choice: Choice
    """The prices, and the distance from parity that they were found for."""
    settings: CalibratedSettings
    estimator: str
    """The name of the way in which the groups' rates were estimated from the answers."""
    unheld_groups: list[str]
    """The groups that were not held to the limit, because they are too small to measure, or because
    the prices would move their rates only by luck."""
    noisy_groups: list[str]
    """The groups that were held, but whose comparisons have a standard error larger than the
    limit."""
    misses_assurance: bool
    """Whether an assurance was asked for, and no useful rule was far enough inside the limit."""

    @property
    def sits_on_limit(self) -> bool:
        """Return whether the rule needed prices, and aims exactly at the requested limit."""
        is_aimed_at = self.choice.obstacle is None and self.settings.assurance is None
        return is_aimed_at and bool(self.choice.prices.any())

    def details(self) -> dict[str, Any]:
        """Return the report's facts on whether the target was reached, and what was trained to."""
        trained_to = self.path.target(self.choice.distance)
        doubts = (
            self.choice.obstacle,
            self.unheld_groups,
            self.noisy_groups,
            self.misses_assurance,
        )
        return {
            "target_reached": not any(doubts),
            "trained_to": trained_to.model_dump(
                include={"max_gap", "min_ratio"}, exclude_none=True
            ),
            "estimator": self.estimator,
        }

    def warnings(self) -> list[str]:
        """Return a warning for each reason to doubt that the target was reached."""
        warnings = []
        choice = self.choice
        if choice.obstacle == NOTHING_USEFUL:
            warnings.append(f"The target cannot be reached on this data: {choice.obstacle}.")
        elif choice.obstacle:
            nearest = f"a gap of {100 * choice.distance:.1f} points"
            if self.path.aim.by_ratio:
                nearest = f"an impact ratio of {1 - choice.distance:.2f}"
            warnings.append(
                f"The target cannot be reached on this data: {choice.obstacle}. The model was "
                f"trained to the nearest limit that can be, {nearest}."
            )
        elif self.misses_assurance:
            warnings.append(
                "No useful model is far enough inside the limit to give the assurance, so this one "
                "was trained to the limit itself."
            )
        if self.unheld_groups:
            warnings.append(
                "Groups too small to measure, or to steer, were not held to the limit: "
                f"{quote_all(self.unheld_groups)}."
            )
        if self.noisy_groups:
            warnings.append(
                "The training rows are too few to show that the target is reached. For these "
                "groups the error of the comparison is larger than the limit: "
                f"{quote_all(self.noisy_groups)}."
            )
        return warnings


def calibrate(
    task: Task,
    settings: CalibratedSettings,
    rule: Rule,
    predicted: Predicted,
    group_chances: Floats,
) -> Calibration:
    """Choose the prices that keep the rule to the settings' limit, or as near as is useful.

    `predicted` has the training rows' out-of-fold η and φ. `group_chances` has each row's chance of
    each group, given its features and its actual label.
    """
    # Find how to measure each group's rate from the randomized answers.
    row_gains = gains(predicted.eta, rule.threshold)
    unconstrained_decisions = row_gains >= 0
    grouped = _grouped(task, unconstrained_decisions, group_chances)
    if not (task.attribute.random_disclosure or settings.assurance):
        # Where people chose whether to disclose, the unbiased membership weights are noisy. Move
        # them towards the efficient ones, as far as the two agree for each label and decision.
        cells = 2 * task.labels + unconstrained_decisions
        steadier = blended(grouped.membership, task.sampling, group_chances, cells)
        grouped = replace(grouped, membership=steadier)
    measurable = _measurable(grouped, rule.conditions)
    terms = _rate_terms(grouped, rule.conditions, measurable)
    # An assurance rests on the rates' errors, so they must have no bias.
    rates = Rates(predicted.phi, terms, task.sampling, blends=settings.assurance is None)

    # Choose the prices for the limit.
    aim = _aim(
        task,
        settings,
        measurable & task.judged,
        _overall_rates(task, rule.conditions, unconstrained_decisions),
        rates.terms,
    )
    # With its rate held, a rule need only beat a random choice of as many people.
    break_even = task.sampling.mean(task.labels) if settings.selection_rate else rule.threshold
    path = Path(Dual(row_gains, rates), rates, aim, task, break_even, settings.selection_rate)
    path, choice = path.choose(settings.distance_from_parity())

    misses_assurance = False
    if settings.assurance is not None and choice.obstacle is None:
        assured = _assured(path, choice, settings, settings.assurance)
        if assured is None:
            misses_assurance = True
        else:
            choice = assured

    # Name the groups for which the limit was not held, or cannot be confirmed.
    group_of_column = np.array(task.attribute.groups * len(rule.conditions))
    judged_columns = np.flatnonzero(np.tile(task.judged, len(rule.conditions)))
    unheld = group_of_column[np.setdiff1d(judged_columns, path.aim.columns)]
    noisy = group_of_column[_noisy_columns(path.aim, choice.distance)]
    return Calibration(
        path,
        choice,
        settings,
        task.attribute.estimator(grouped),
        unheld_groups=list(dict.fromkeys(unheld.tolist())),
        noisy_groups=list(dict.fromkeys(noisy.tolist())),
        misses_assurance=misses_assurance,
    )


def _grouped(task: Task, decisions: Bools, prior: Floats | None = None) -> GroupedDecisions:
    """Return these decisions with the training rows' groups, ready to measure rates.

    Where those who disclosed their group are a random sample, it uses the *efficient* membership
    weights, which have a lower variance. `prior`, each row's predicted chance of each group, lowers
    it further.
    """
    attribute = task.attribute
    return GroupedDecisions(
        attribute.groups, attribute.membership, task.labels, decisions, task.sampling
    ).with_efficient_weights(attribute.usable_disclosure, prior)


def _measurable(grouped: GroupedDecisions, conditions: list[Labels]) -> Bools:
    """Return which rates have enough people, with a row per condition and a column per group."""
    return np.array([grouped.rates(labels).measurable for labels in conditions])


def _rate_terms(grouped: GroupedDecisions, conditions: list[Labels], measurable: Bools) -> Floats:
    """Return the matrix for which `decisions @ terms` are the measured rates.

    It has a row for each training row, and the same columns as φ. Within a condition, a row's term
    is s·w / Σ s·w. Here s is its sampling weight, and w its membership weight: an unbiased
    estimate, from its answer, of whether it is in the group. A column that cannot be measured is
    all zeros.
    """
    mass = grouped.sampling.relative_weights[:, None]
    weights = grouped.membership.row_weights() * mass
    by_condition = [weights * np.isin(grouped.labels, labels)[:, None] for labels in conditions]
    terms = np.hstack([*by_condition, mass])
    is_measurable = np.append(measurable, True)  # The last column, for everyone, always is.
    return np.asarray(terms / np.where(is_measurable, terms.sum(axis=0), np.inf))


def _overall_rates(task: Task, conditions: list[Labels], decisions: Bools) -> Floats:
    """Return everyone's rate in each condition, which the groups' rates will be brought near."""
    masks = (np.isin(task.labels, labels) for labels in conditions)
    return np.array(
        [
            task.sampling.mean(rows & decisions) / max(task.sampling.mean(rows), 1e-9)
            for rows in masks
        ]
    )


def _aim(
    task: Task, settings: CalibratedSettings, held: Bools, overall_rates: Floats, terms: Floats
) -> Aim:
    """Return which columns' rates should match, with the errors of measuring them.

    `held` has a row per condition and a column per group, and says which rates the limit applies
    to. They are compared within a condition. `terms` is the result of `_rate_terms`.
    """
    columns = np.arange(held.size).reshape(held.shape)
    compared = [indices[is_held].tolist() for indices, is_held in zip(columns, held, strict=True)]
    common_rates = np.append(np.repeat(overall_rates, held.shape[1]), 0)
    return Aim(
        [indices for indices in compared if len(indices) > 1],
        task.sampling.covariance_of_people(terms),
        by_ratio=settings.min_ratio is not None,
        positive_is_favorable=task.positive_is_favorable,
        common_rates=common_rates,
    )


def _noisy_columns(aim: Aim, distance: float) -> list[int]:
    """Return the noisier column of each pair whose standard error is larger than the limit."""
    bounds = aim.bounds(distance)
    variances = np.diag(aim.covariance)
    is_noisy = bounds.errors(aim.covariance) > np.maximum(aim.room(bounds), _FINEST_LIMIT)
    return sorted({int(np.where(row != 0, variances, 0).argmax()) for row in bounds.rows[is_noisy]})


def _assured(
    path: Path, choice: Choice, settings: CalibratedSettings, assurance: float
) -> Choice | None:
    """Return prices far enough inside the limit to give the assurance.

    The limit is the one that the verdict is judged by. The result is None if no useful rule gets
    that far inside it.
    """
    aim = path.aim
    judged_bounds = aim.bounds(settings.judged_distance())
    correction = (judged_bounds.rows @ (path.free_rates - aim.common_rates)).max(initial=0)
    held_out_share = path.task.held_out_rows / len(path.task)
    margins = aim.assured_margins(
        judged_bounds, assurance, held_out_share, _DISTILLING_ERROR_SHARE * correction
    )
    margins = np.minimum(margins, aim.room(judged_bounds))
    bounds = aim.bounds(choice.distance)
    bounds = replace(bounds, slacks=np.minimum(bounds.slacks, judged_bounds.slacks - margins))
    prices = path.prices_within(bounds)
    if path.obstacle(prices, choice.distance) or not path.keeps_to(bounds, prices):
        return None
    return Choice(min(aim.distance_of(path.dual.rates(prices)), choice.distance), prices, None)


def require_rows_for_assurance(task: Task, settings: CalibratedSettings) -> None:
    """Refuse an assurance that these rows cannot give, and say how many rows it would take.

    This runs before any training, so the labels stand in for the model's decisions.
    """
    if settings.assurance is None:
        return
    if task.attribute.correction and task.attribute.correction.method == "regression":
        raise InputError(
            "assurance: no verdict can be met on probabilities alone. Ask some people for their "
            "group, or leave assurance out."
        )
    conditions = task.conditions(settings.constraint)
    grouped = _grouped(task, task.labels == 1)
    measurable = _measurable(grouped, conditions)
    is_too_small = ~measurable.all(axis=0) & task.judged
    if is_too_small.any():
        small = [grouped.names[group] for group in np.flatnonzero(is_too_small)]
        raise InputError(
            "assurance: no verdict can be met while groups are too small to measure: "
            f"{quote_all(small)}. Merge them with others, or give min_share to leave them out."
        )
    overall_rates = np.full(len(conditions), 0.5)  # The worst case.
    if settings.constraint == "demographic_parity":
        overall_rates[:] = settings.selection_rate or task.sampling.mean(task.labels)
    aim = _aim(
        task,
        settings,
        measurable & task.judged,
        overall_rates,
        _rate_terms(grouped, conditions, measurable),
    )
    bounds = aim.bounds(settings.judged_distance())
    margins = aim.assured_margins(bounds, settings.assurance, task.held_out_rows / len(task))
    excess = (margins / np.maximum(_MAX_MARGIN_SHARE * aim.room(bounds), 1e-9)).max(initial=0)
    if excess > 1:
        rows = len(task) + task.held_out_rows
        advice = ""
        if task.held_out_rows < 0.4 * rows:
            advice = " A test_fraction of 0.5 would need fewer."
        # The margins shrink with the square root of the number of rows.
        raise InputError(
            f"assurance: a chance of {settings.assurance:.0%} that the verdict is met would take "
            f"about {round_rows(rows * excess**2):,} rows like these, and there are {rows:,}."
            f"{advice} A looser limit or more disclosed rows would also help."
        )
