"""Work out a monitor's standing, which is its alarms and pooled rates, from its stored batches.

A monitor follows a model over batches of new rows. Of each it keeps only *totals*: sums for each
group of people, from which the groups' rates follow. There is a set of totals for each *condition*:
the rows that a rate is taken over, such as those with a positive label.

There are two sorts of alarm. A *fault* is a large change in a batch's data. The fairness *limit*
bounds the *gap* (the highest group's rate minus the lowest's) or the *impact ratio* (the lowest
over the highest). Its alarm comes from a sequential test, which *bets* for each pair of groups that
one is too far below the other, and fires when the bets have won enough (statistics.md, "Monitors").
"""

import datetime
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, permutations
from operator import itemgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from core.fairness.estimation.gaps import gap, lowest_impact_ratio
from core.fairness.sequential.betting import Bets, Crossing, bet_on
from core.fairness.sequential.totals import Totals
from core.fairness.target import EVERYONE, POSITIVES, Labels, conditions_of
from core.monitors.types import Alarm, Definition, GroupRate, Pooled, Standing
from core.tables.cells import value_key
from core.tables.names import quote

_NO_LIMIT = (
    "The job has no limit, so only drift can raise an alarm. Give max_gap or min_ratio when you "
    "create a monitor."
)
_BOTH_WAYS = (
    "Nobody said which outcome people want, so the limit is tested both ways round, and the "
    "figures show one of them. To settle it, follow a job that has favorable_label or "
    "favorable_prediction."
)
_RAW_BATCHES_SPEND_EPSILON = (
    "Each raw batch is randomized afresh, so a person who is in several spends epsilon each time. "
    "Randomize such people once, beforehand, and upload the batches as randomized."
)
"""The warning for batches in `raw` mode, which are uploaded with people's true groups. The service
adds random noise to the groups for privacy, and epsilon measures what each noisy copy gives
away."""


class StoredBatch(NamedTuple):
    """What a monitor keeps of a batch that it has measured."""

    id: str
    name: str
    date: datetime.date
    """The day that the batch is about."""
    turn: str
    """A key that sorts batches by when their evidence arrived. They are bet on in that order."""
    measured_at: datetime.datetime
    found: dict[str, Any]
    """What was found in the batch: the names of its `groups`, its `faults`, and the privacy `mode`
    that it was uploaded in."""
    totals: bytes
    """Its totals for each condition, as little-endian doubles. Empty if it could not be audited."""


@dataclass(frozen=True)
class AlarmMarks:
    """The points at which the user acknowledged a monitor's alarms, or restarted it.

    Each point is the `turn` of the last batch that it covers.
    """

    restarts: list[str]
    """The restarts, oldest first. Each closes every alarm, and evidence is then gathered afresh."""
    acknowledged: str
    """The point up to which alarms have been marked as seen, or "" if none has."""

    def status(self, turn: str) -> Literal["open", "acknowledged", "closed"]:
        """Return the status of an alarm that was raised by the batch with this `turn`."""
        if self.restarts and turn <= self.restarts[-1]:
            return "closed"
        return "acknowledged" if turn <= self.acknowledged else "open"


class Condition(NamedTuple):
    """One kind of rate that should match between the groups."""

    labels: Labels
    """The labels of the rows that the rate is taken over."""
    is_opposite: bool = False
    """Whether it applies if people want the opposite of the outcome that stands as favorable."""


def conditions_for(definition: Definition) -> list[Condition]:
    """Return the monitor's conditions. Any for the opposite direction come last."""
    constraint, favors_positive = (
        definition.target.constraint,
        definition.outcome.positive_is_favorable,
    )
    conditions = [Condition(labels) for labels in conditions_of(constraint, favors_positive)]
    if definition.both_ways:
        opposite = conditions_of(constraint, not favors_positive)
        conditions += [Condition(labels, is_opposite=True) for labels in opposite]
    return conditions


def _name_decision(
    definition: Definition, *, is_opposite: bool = False
) -> Literal["favorable", "positive", "negative"]:
    """Name the decision that a rate counts. It is called favorable only if that is known."""
    if definition.knows_favorable and not is_opposite:
        return "favorable"
    return "positive" if definition.outcome.positive_is_favorable != is_opposite else "negative"


def find_standing(
    definition: Definition, marks: AlarmMarks, batches: list[StoredBatch]
) -> tuple[Standing, set[str]]:
    """Return a monitor's standing, and the ids of the batches that are in alarm."""
    batches = sorted(batches, key=lambda batch: batch.turn)
    audited = [batch for batch in batches if batch.totals]
    names, totals = _stack_totals(audited, len(conditions_for(definition)))
    limit_test = _LimitTest(definition, names, totals)

    alarms, in_alarm, evidence = limit_test.run(audited, marks)
    in_alarm |= {batch.id for batch in batches if batch.found["faults"]}
    alarms += _fault_alarms(batches, marks)
    newest_first = [alarm for _turn, alarm in sorted(alarms, key=itemgetter(0), reverse=True)]

    # Acknowledging does not bring a model back within its limit, so only a restart ends that alarm.
    is_alarm = any(
        alarm.status == "open" or (alarm.kind == "limit" and alarm.status == "acknowledged")
        for alarm in newest_first
    )
    measure, limit = definition.target.judged_by or (None, None)
    by_date = sorted(
        range(len(audited)), key=lambda index: (audited[index].date, audited[index].id)
    )
    warnings = []
    if limit is None:
        warnings.append(_NO_LIMIT)
    if definition.both_ways:
        warnings.append(_BOTH_WAYS)
    if any(batch.found["mode"] == "raw" for batch in batches):
        warnings.append(_RAW_BATCHES_SPEND_EPSILON)
    standing = Standing(
        state="alarm" if is_alarm else "ok",
        constraint=definition.target.constraint,
        measure=measure,
        limit=limit,
        reference_group=definition.reference_group,
        decision=_name_decision(definition),
        evidence=round(evidence, 6),
        alarms=newest_first,
        pooled=limit_test.pooled(by_date[-definition.window :]) if by_date else None,
        batch_count=len(batches),
        batches_since_restart=sum(marks.status(batch.turn) != "closed" for batch in batches),
        last_batch_at=max((batch.measured_at for batch in batches), default=None),
        warnings=warnings + _unlabelled_warnings(totals),
    )
    return standing, in_alarm


def _unlabelled_warnings(totals: Totals) -> list[str]:
    """Return a warning if some batches have totals of zero, because they have no labels yet."""
    waiting = int((~totals.sums.any(axis=(1, 2, 3))).sum())
    return [f"Batches that count only once their labels arrive: {waiting:,}."] if waiting else []


def _stack_totals(batches: list[StoredBatch], conditions: int) -> tuple[list[str], Totals]:
    """Return the name of every group that any batch has, and the totals by batch and condition.

    A batch's totals are zero for a group that it lacks.
    """
    indices_by_groups: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for index, batch in enumerate(batches):
        indices_by_groups[tuple(batch.found["groups"])].append(index)
    names: dict[str, str] = {}
    for name in (name for groups in indices_by_groups for name in groups):
        names.setdefault(value_key(name), name)
    sums = np.zeros((len(batches), conditions, *Totals.shape(len(names))))
    for groups, indices in indices_by_groups.items():
        flat = np.frombuffer(b"".join(batches[index].totals for index in indices), dtype="<f8")
        shaped = Totals(flat.reshape(len(indices), conditions, *Totals.shape(len(groups))))
        columns = np.array([list(names).index(value_key(name)) for name in groups])
        sums[indices] = shaped.among_groups(columns, len(names)).sums
    return list(names.values()), Totals(sums)


def _fault_alarms(batches: list[StoredBatch], marks: AlarmMarks) -> list[tuple[str, Alarm]]:
    """Return the alarms for the batches' faults, each with the `turn` of the batch that raised it.

    A fault that goes on over consecutive batches is one alarm, raised by the newest of them.
    """
    alarms: list[tuple[str, Alarm]] = []
    # By kind and feature: the name of the fault's first batch, its newest batch, and the fault.
    ongoing: dict[tuple[str, str | None], tuple[str, StoredBatch, dict[str, Any]]] = {}

    def add_alarm(began: str, batch: StoredBatch, fault: dict[str, Any]) -> None:
        where = {"batch": batch.name, "batch_id": batch.id, "began": began}
        alarms.append((batch.turn, Alarm(**fault, **where, status=marks.status(batch.turn))))

    for batch in batches:
        faults = {(fault["kind"], fault["feature"]): fault for fault in batch.found["faults"]}
        for key in ongoing.keys() - faults.keys():
            add_alarm(*ongoing.pop(key))
        for key, fault in faults.items():
            began = ongoing[key][0] if key in ongoing else batch.name
            ongoing[key] = (began, batch, fault)
    for began, batch, fault in ongoing.values():
        add_alarm(began, batch, fault)
    return alarms


class _LimitTest:
    """The sequential test of a monitor's limit, and the pooled rates of its groups."""

    def __init__(self, definition: Definition, names: list[str], totals: Totals) -> None:
        """Set up a bet for each ordered pair of groups that is held to the limit.

        Groups under the audit's `min_share` are left out. If there is a reference group, only the
        pairs that include it are compared.
        """
        self._definition = definition
        self._names = names
        self._totals = totals
        keys = [value_key(name) for name in names]
        reference_key = value_key(definition.reference_group or "")
        self._reference = keys.index(reference_key) if reference_key in keys else None
        measure, limit = definition.target.judged_by or (None, 0.0)
        self._limit: float = limit
        self._by_ratio = measure == "impact_ratio"

        mass = totals.mass.sum(axis=(0, 1))  # Each group's weighted size.
        is_large = mass >= definition.audit.get("min_share", -np.inf) * max(mass.sum(), 1)
        judged = [
            group for group in range(len(names)) if is_large[group] or group == self._reference
        ]
        pairs = [
            pair
            for pair in permutations(judged, 2)
            if self._reference is None or self._reference in pair
        ]
        lower, higher = np.array(pairs if measure else [], dtype=np.intp).reshape(-1, 2).T
        # Each bet is that the lower group's rate is under `ratio` times the other's, less `slack`.
        ratio = self._limit if self._by_ratio else 1
        slack = 0 if self._by_ratio else self._limit
        self._bets = Bets(lower, higher, ratio, slack)
        # A bet's alarm is about its lower group, unless that is the reference group.
        self._group_of_bet = np.where(lower == self._reference, higher, lower)

    def run(
        self, batches: list[StoredBatch], marks: AlarmMarks
    ) -> tuple[list[tuple[str, Alarm]], set[str], float]:
        """Test the limit on the audited batches, starting afresh after each restart.

        Return the alarms, each with its batch's `turn`; the ids of the batches in alarm; and the
        evidence since the last restart, as a share of the level that raises an alarm.
        """
        alarms = []
        in_alarm = set()
        evidence = 0.0

        def restarts_before(index: int) -> int:
            return bisect_left(marks.restarts, batches[index].turn)

        for restarts, same_period in groupby(range(len(batches)), restarts_before):
            indices = list(same_period)
            period = [batches[index] for index in indices]
            betting = bet_on(
                Totals(self._totals.sums[indices]),
                self._bets,
                self._group_of_bet,
                self._definition.batches_per_person,
            )
            for crossing in betting.crossings:
                alarms.append((period[crossing.batch].turn, self._alarm(crossing, period, marks)))
            first_alarm = betting.crossings[0].batch if betting.crossings else len(period)
            # `betting.evidence` is a logarithm, and is zero at the level that raises an alarm.
            over_level = np.flatnonzero(betting.evidence >= 0)
            in_alarm |= {period[index].id for index in over_level if index >= first_alarm}
            if restarts == len(marks.restarts):
                evidence = float(np.exp(min(betting.evidence[-1], 0)))
        return alarms, in_alarm, evidence

    def _alarm(self, crossing: Crossing, batches: list[StoredBatch], marks: AlarmMarks) -> Alarm:
        """Return the alarm for a bet whose evidence crossed the alarm's level."""
        lower, higher = self._bets.lower[crossing.bet], self._bets.higher[crossing.bet]
        labels, is_opposite = conditions_for(self._definition)[crossing.condition]
        outcome = self._definition.outcome
        batch = batches[crossing.batch]
        label = outcome.positive if labels == POSITIVES else outcome.negative
        among = "" if labels == EVERYONE else f", among those whose label is {quote(label)}"
        how_far = (
            f"under {self._limit:g} times"
            if self._by_ratio
            else f"more than {100 * self._limit:g} points below"
        )
        decision = _name_decision(self._definition, is_opposite=is_opposite)
        group = self._group_of_bet[crossing.bet]
        return Alarm(
            kind="limit",
            status=marks.status(batch.turn),
            message=f"The {decision} rate of {quote(self._names[lower])} is {how_far} that of "
            f"{quote(self._names[higher])}{among}.",
            batch=batch.name,
            batch_id=batch.id,
            began=batches[crossing.began].name,
            group=self._names[group],
            against=self._names[higher if group == lower else lower],
        )

    def pooled(self, indices: list[int]) -> Pooled:
        """Return the groups' rates, gap and impact ratio over the batches with these indices."""
        repeats = min(self._definition.batches_per_person, len(indices))
        pooled_sums = self._totals.sums[indices].sum(axis=0)
        rates_by_condition = [
            Totals(sums).rates(repeats)
            for sums, condition in zip(pooled_sums, conditions_for(self._definition), strict=True)
            if not condition.is_opposite
        ]
        return Pooled(
            batches=len(indices),
            gap=gap(rates_by_condition, self._names, self._reference),
            lowest_impact_ratio=lowest_impact_ratio(
                rates_by_condition[0], self._names, self._reference
            ),
            groups=[
                GroupRate(name=name, rate=rate)
                for name, rate in zip(self._names, rates_by_condition[0].estimates(), strict=True)
            ],
        )
