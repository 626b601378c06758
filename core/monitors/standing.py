"""A monitor's state, from what it keeps of its batches."""

import datetime
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby, permutations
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
_RAW = (
    "Each raw batch is randomized afresh, so a person who is in several spends epsilon each time. "
    "Randomize such people once, beforehand, and upload the batches as randomized."
)


class Kept(NamedTuple):
    """Of a batch that was measured."""

    id: str
    name: str
    date: datetime.date
    turn: str
    """Batches are bet on in the order in which their evidence arrived. This sorts by that."""
    measured_at: datetime.datetime
    found: dict[str, Any]
    """Its `groups`, its `faults` and its `mode`."""
    totals: bytes
    """By condition. Empty if it could not be audited."""


@dataclass(frozen=True)
class Marks:
    """Each is the `turn` of the last batch that it covers."""

    restarts: list[str]
    acknowledged: str

    def status(self, turn: str) -> Literal["open", "acknowledged", "closed"]:
        if self.restarts and turn <= self.restarts[-1]:
            return "closed"
        return "acknowledged" if turn <= self.acknowledged else "open"


def conditions_for(definition: Definition) -> list[Labels]:
    return conditions_of(definition.target.constraint, definition.outcome.positive_is_favorable)


def find_standing(
    definition: Definition, marks: Marks, batches: list[Kept]
) -> tuple[Standing, set[str]]:
    """With the ids of the batches that are in alarm."""
    batches = sorted(batches, key=lambda batch: batch.turn)
    audited = [batch for batch in batches if batch.totals]
    names, totals = _stacked(audited, len(conditions_for(definition)))
    judge = _Judge(definition, names, totals)

    alarms, in_alarm, evidence = [], set(), 0.0
    runs = groupby(range(len(audited)), lambda at: bisect_left(marks.restarts, audited[at].turn))
    for restart, run in runs:
        places = list(run)
        own = [audited[at] for at in places]
        betting = bet_on(
            Totals(totals.sums[places]), judge.bets, judge.named, definition.batches_per_person
        )
        alarms += [(own[c.batch].turn, judge.alarm(c, own, marks)) for c in betting.crossings]
        first = betting.crossings[0].batch if betting.crossings else len(own)
        in_alarm |= {own[at].id for at in np.flatnonzero(betting.evidence >= 0) if at >= first}
        if restart == len(marks.restarts):
            evidence = float(np.exp(min(betting.evidence[-1], 0)))
    in_alarm |= {batch.id for batch in batches if batch.found["faults"]}
    alarms += _faults(batches, marks)
    newest_first = [alarm for _, alarm in sorted(alarms, key=lambda own: own[0], reverse=True)]

    # Acknowledging does not bring a model back within its limit, so only a restart ends that alarm.
    is_alarm = any(
        alarm.status == "open" or (alarm.kind == "limit" and alarm.status == "acknowledged")
        for alarm in newest_first
    )
    measure, limit = definition.target.judged_by or (None, None)
    recent = sorted(range(len(audited)), key=lambda at: (audited[at].date, audited[at].id))
    has_raw = any(batch.found["mode"] == "raw" for batch in batches)
    standing = Standing(
        state="alarm" if is_alarm else "ok",
        constraint=definition.target.constraint,
        measure=measure,
        limit=limit,
        reference_group=definition.reference_group,
        evidence=round(evidence, 6),
        alarms=newest_first,
        pooled=judge.pooled(recent[-definition.window :]) if recent else None,
        batch_count=len(batches),
        batches_since_restart=sum(marks.status(batch.turn) != "closed" for batch in batches),
        last_batch_at=max((batch.measured_at for batch in batches), default=None),
        warnings=[_NO_LIMIT] * (limit is None) + [_RAW] * has_raw + _unlabelled(totals),
    )
    return standing, in_alarm


def _unlabelled(totals: Totals) -> list[str]:
    waiting = int((~totals.sums.any(axis=(1, 2, 3))).sum())
    return [f"Batches that count only once their labels arrive: {waiting:,}."] * bool(waiting)


def _stacked(batches: list[Kept], conditions: int) -> tuple[list[str], Totals]:
    """Every group that any batch has, and the totals by batch and condition."""
    alike: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for place, batch in enumerate(batches):
        alike[tuple(batch.found["groups"])].append(place)
    names: dict[str, str] = {}
    for name in (name for groups in alike for name in groups):
        names.setdefault(value_key(name), name)
    sums = np.zeros((len(batches), conditions, *Totals.shape(len(names))))
    for groups, places in alike.items():
        own = np.frombuffer(b"".join(batches[at].totals for at in places), dtype="<f8")
        shaped = Totals(own.reshape(len(places), conditions, *Totals.shape(len(groups))))
        columns = np.array([list(names).index(value_key(name)) for name in groups])
        sums[places] = shaped.among_groups(columns, len(names)).sums
    return list(names.values()), Totals(sums)


def _faults(batches: list[Kept], marks: Marks) -> list[tuple[str, Alarm]]:
    """A fault that goes on over several batches is one alarm, raised by the newest."""
    alarms: list[tuple[str, Alarm]] = []
    going_on: dict[tuple[str, str | None], tuple[str, Kept, dict[str, Any]]] = {}

    def end(began: str, batch: Kept, fault: dict[str, Any]) -> None:
        where = {"batch": batch.name, "batch_id": batch.id, "began": began}
        alarms.append((batch.turn, Alarm(**fault, **where, status=marks.status(batch.turn))))

    for batch in batches:
        faults = {(own["kind"], own["feature"]): own for own in batch.found["faults"]}
        for key in going_on.keys() - faults.keys():
            end(*going_on.pop(key))
        for key, fault in faults.items():
            going_on[key] = going_on[key][0] if key in going_on else batch.name, batch, fault
    for rest in going_on.values():
        end(*rest)
    return alarms


class _Judge:
    """The groups that are held to the limit, and the pairs of them that are compared."""

    def __init__(self, definition: Definition, names: list[str], totals: Totals) -> None:
        self._definition, self._names, self._totals = definition, names, totals
        keys, stated = list(map(value_key, names)), value_key(definition.reference_group or "")
        self._reference = keys.index(stated) if stated in keys else None
        mass = totals.mass.sum(axis=(0, 1))
        is_judged = mass >= definition.audit.get("min_share", -np.inf) * max(mass.sum(), 1)
        judged = [at for at, own in enumerate(is_judged) if own or at == self._reference]
        measure, limit = definition.target.judged_by or (None, 0.0)
        self._limit: float = limit
        self._by_ratio = measure == "impact_ratio"
        pairs = [own for own in permutations(judged, 2) if self._reference in (None, *own)]
        lower, higher = np.array(pairs if measure else [], dtype=np.intp).reshape(-1, 2).T
        self.bets = Bets(lower, higher, *((self._limit, 0) if self._by_ratio else (1, self._limit)))
        self.named = np.where(lower == self._reference, higher, lower)

    def alarm(self, crossing: Crossing, batches: list[Kept], marks: Marks) -> Alarm:
        lower, higher = self.bets.lower[crossing.bet], self.bets.higher[crossing.bet]
        labels = conditions_for(self._definition)[crossing.condition]
        outcome, batch = self._definition.outcome, batches[crossing.batch]
        label = outcome.positive if labels == POSITIVES else outcome.negative
        among = "" if labels == EVERYONE else f", among those whose label is {quote(label)}"
        how_far = (
            f"under {self._limit:g} times"
            if self._by_ratio
            else f"more than {100 * self._limit:g} points below"
        )
        group = self.named[crossing.bet]
        return Alarm(
            kind="limit",
            status=marks.status(batch.turn),
            message=f"The favorable rate of {quote(self._names[lower])} is {how_far} that of "
            f"{quote(self._names[higher])}{among}.",
            batch=batch.name,
            batch_id=batch.id,
            began=batches[crossing.began].name,
            group=self._names[group],
            against=self._names[lower + higher - group],
        )

    def pooled(self, places: list[int]) -> Pooled:
        repeats = min(self._definition.batches_per_person, len(places))
        kinds = [Totals(own).rates(repeats) for own in self._totals.sums[places].sum(axis=0)]
        return Pooled(
            batches=len(places),
            gap=gap(kinds, self._names, self._reference),
            lowest_impact_ratio=lowest_impact_ratio(kinds[0], self._names, self._reference),
            groups=[
                GroupRate(name=name, rate=rate)
                for name, rate in zip(self._names, kinds[0].estimates(), strict=True)
            ],
        )
