"""Step 3 of `calibrated`: choose the prices, and say what the training rows can show of them."""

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
"""A limit of zero could never be shown, so it is taken as one point here."""
_SLIP = 0.04
"""Of the whole correction: how far the trees that ship usually are from the rule's rates."""
_MOST_MARGIN = 0.9
"""Of the room inside the limit. With more, only exactly equal rates would do."""


@dataclass(frozen=True)
class Calibration:
    path: Path
    choice: Choice
    settings: CalibratedSettings
    estimator: str
    unheld_groups: list[str]
    blurred_groups: list[str]
    """They were held, but their rates' error is larger than the limit."""
    misses_assurance: bool

    @property
    def sits_on_limit(self) -> bool:
        is_aimed_at = self.choice.obstacle is None and self.settings.assurance is None
        return is_aimed_at and bool(self.choice.prices.any())

    def details(self) -> dict[str, Any]:
        trained_to = self.path.target(self.choice.distance)
        doubts = (
            self.choice.obstacle,
            self.unheld_groups,
            self.blurred_groups,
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
        warnings, choice = [], self.choice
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
        if self.blurred_groups:
            warnings.append(
                "The training rows are too few to show that the target is reached. For these "
                "groups the error of the comparison is larger than the limit: "
                f"{quote_all(self.blurred_groups)}."
            )
        return warnings


def calibrate(
    task: Task, settings: CalibratedSettings, rule: Rule, predicted: Predicted, own_pi: Floats
) -> Calibration:
    """`own_pi` is π at each row's own label."""
    row_gains = gains(predicted.eta, rule.threshold)
    free = row_gains >= 0
    grouped = _grouped(task, free, own_pi)
    if not (task.attribute.random_disclosure or settings.assurance):
        steadier = blended(grouped.membership, task.sampling, own_pi, 2 * task.labels + free)
        grouped = replace(grouped, membership=steadier)
    measurable = _measurable(grouped, rule.conditions)
    terms = _rate_terms(grouped, rule.conditions, measurable)
    # An assurance rests on the rates' errors, so they must have no bias.
    rates = Rates(predicted.phi, terms, task.sampling, blends=settings.assurance is None)
    aim = _aim(
        task,
        settings,
        measurable & task.judged,
        _even_rates(task, rule.conditions, free),
        rates.terms,
    )
    # With its rate held, a rule need only beat a random choice of as many people.
    break_even = task.sampling.mean(task.labels) if settings.selection_rate else rule.threshold
    path = Path(Dual(row_gains, rates), rates, aim, task, break_even, settings.selection_rate)
    path, choice = path.choose(settings.distance_from_parity())

    misses_assurance = False
    if settings.assurance is not None and choice.obstacle is None:
        assured = _assured(path, choice, settings, settings.assurance)
        choice, misses_assurance = assured or choice, assured is None

    groups, aim = np.array(task.attribute.groups * len(rule.conditions)), path.aim
    wanted = np.flatnonzero(np.tile(task.judged, len(rule.conditions)))
    return Calibration(
        path,
        choice,
        settings,
        task.attribute.estimator(grouped),
        unheld_groups=list(dict.fromkeys(groups[np.setdiff1d(wanted, aim.columns)].tolist())),
        blurred_groups=list(dict.fromkeys(groups[_blurred(aim, choice.distance)].tolist())),
        misses_assurance=misses_assurance,
    )


def _grouped(task: Task, decisions: Bools, prior: Floats | None = None) -> GroupedDecisions:
    attribute = task.attribute
    return GroupedDecisions(
        attribute.groups, attribute.membership, task.labels, decisions, task.sampling
    ).tightened(attribute.usable_disclosure, prior)


def _measurable(grouped: GroupedDecisions, conditions: list[Labels]) -> Bools:
    """By condition and group."""
    return np.array([grouped.rates(labels).measurable for labels in conditions])


def _rate_terms(grouped: GroupedDecisions, conditions: list[Labels], measurable: Bools) -> Floats:
    """By row and column of φ: s·w / Σ s·w, so that decisions · rate_terms is the measured rate."""
    mass = grouped.sampling.relative_weights[:, None]
    weights = grouped.membership.row_weights() * mass
    terms = np.hstack(
        [*(weights * np.isin(grouped.labels, own)[:, None] for own in conditions), mass]
    )
    return np.asarray(terms / np.where(np.append(measurable, True), terms.sum(axis=0), np.inf))


def _even_rates(task: Task, conditions: list[Labels], decisions: Bools) -> Floats:
    """By condition: everyone's rate, which the groups' rates will be brought near."""
    among = (np.isin(task.labels, own) for own in conditions)
    return np.array(
        [task.sampling.mean(own & decisions) / max(task.sampling.mean(own), 1e-9) for own in among]
    )


def _aim(
    task: Task, settings: CalibratedSettings, held: Bools, even_rates: Floats, terms: Floats
) -> Aim:
    """φ has a column for each group within each condition, and a last one for everyone. Rates are
    compared within a condition."""
    columns = np.arange(held.size).reshape(held.shape)
    compared = [own[kept].tolist() for own, kept in zip(columns, held, strict=True)]
    common_rates = np.append(np.repeat(even_rates, held.shape[1]), 0)
    return Aim(
        [own for own in compared if len(own) > 1],
        task.sampling.covariance_of_people(terms),
        by_ratio=settings.min_ratio is not None,
        positive_is_favorable=task.positive_is_favorable,
        common_rates=common_rates,
    )


def _blurred(aim: Aim, distance: float) -> list[int]:
    """The noisier column of each pair whose comparison has an error larger than the limit."""
    bounds, variances = aim.bounds(distance), np.diag(aim.covariance)
    blurred = bounds.errors(aim.covariance) > np.maximum(aim.room(bounds), _FINEST_LIMIT)
    return sorted({int((variances * (row != 0)).argmax()) for row in bounds.rows[blurred]})


def _assured(
    path: Path, choice: Choice, settings: CalibratedSettings, assurance: float
) -> Choice | None:
    """A rule far enough inside the limit that the verdict is judged by, if a useful one is."""
    aim, judged = path.aim, path.aim.bounds(settings.judged_distance())
    correction = (judged.rows @ (path.free_rates - aim.common_rates)).max(initial=0)
    held_out_share = path.task.held_out_rows / len(path.task)
    margins = aim.assured_margins(judged, assurance, held_out_share, _SLIP * correction)
    margins = np.minimum(margins, aim.room(judged))
    bounds = aim.bounds(choice.distance)
    bounds = replace(bounds, slacks=np.minimum(bounds.slacks, judged.slacks - margins))
    prices = path.prices_within(bounds)
    if path.obstacle(prices, choice.distance) or not path.keeps_to(bounds, prices):
        return None
    return Choice(min(aim.distance_of(path.dual.rates(prices)), choice.distance), prices, None)


def require_rows_for_assurance(task: Task, settings: CalibratedSettings) -> None:
    """Before any training, with the labels in place of the decisions."""
    if settings.assurance is None:
        return
    if task.attribute.correction and task.attribute.correction.method == "regression":
        raise InputError(
            "assurance: no verdict can be met on probabilities alone. Ask some people for their "
            "group, or leave assurance out."
        )
    conditions, grouped = task.conditions(settings.constraint), _grouped(task, task.labels == 1)
    measurable = _measurable(grouped, conditions)
    if small := [
        name
        for name, own in zip(grouped.names, ~measurable.all(axis=0) & task.judged, strict=True)
        if own
    ]:
        raise InputError(
            "assurance: no verdict can be met while groups are too small to measure: "
            f"{quote_all(small)}. Merge them with others, or give min_share to leave them out."
        )
    even_rates = np.full(len(conditions), 0.5)  # The worst case.
    if settings.constraint == "demographic_parity":
        even_rates[:] = settings.selection_rate or task.sampling.mean(task.labels)
    aim = _aim(
        task,
        settings,
        measurable & task.judged,
        even_rates,
        _rate_terms(grouped, conditions, measurable),
    )
    bounds = aim.bounds(settings.judged_distance())
    margins = aim.assured_margins(bounds, settings.assurance, task.held_out_rows / len(task))
    excess = (margins / np.maximum(_MOST_MARGIN * aim.room(bounds), 1e-9)).max(initial=0)
    if excess > 1:
        rows = len(task) + task.held_out_rows
        advice = " A test_fraction of 0.5 would need fewer." * (task.held_out_rows < 0.4 * rows)
        raise InputError(
            f"assurance: a chance of {settings.assurance:.0%} that the verdict is met would take "
            f"about {round_rows(rows * excess**2):,} rows like these, and there are {rows:,}."
            f"{advice} A looser limit or more disclosed rows would also help."
        )
