"""Find columns that repeat the attribute or the label (statistics.md, "Copies and leaks").

The *attribute* is what people are compared by, such as sex. A *copy* of it has the same groups
under other names, or a finer or a coarser version of them. An *estimate* of it holds each person's
chance of being in a group. A *leak* all but gives the label, as an exit date does. Each column is
given as `Levels` on a sample with one row for each person.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.arrays import Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.datasets.protected_names import protected_characteristic, words_of
from core.ingest.inspect.identifiers import moves_with
from core.ingest.inspect.predictability import Bar, Targets, errors_removed, informative_rows

COPY = Bar(share=0.98, lower_bound=0)
"""How well a copy predicts its original. The rest allows for typing errors."""
LEAK = Bar(share=0.95, lower_bound=0.45)
"""How well a leak predicts the label. The bound needs 8 people on each side, since among fewer a
good honest feature is often always right."""
EXACT = Bar(share=0.99, lower_bound=0)
"""How well a yes/no column predicts the label if it is the label again. One that errs more often
may be the rule that the label came from."""
_TRIAL_PEOPLE = 200
"""The people of each value in a quick first trial. This many are enough to clear most columns."""
_TRIAL = Bar(share=0.5, lower_bound=-np.inf)
"""What a column must do in that trial to get the full test. A copy does far better."""
_MIN_ESTIMATE_STRENGTH = 0.15
"""The share of a group's variance that a calibrated column must explain to be an estimate of it.
Surnames alone explain more than this, and an honest ratio that is calibrated by chance, less."""
_CALIBRATION_TOLERANCE = 0.25
"""How far from 1 an estimate's slope, and its mean over the group's share, may be. Estimates from
names are about this far off."""


@dataclass(frozen=True)
class Original:
    """A column that others may repeat."""

    codes: Ints
    """Each person's value, numbered from 0, or -1 if it is unknown."""

    @cached_property
    def _targets(self) -> Targets:
        """Whether each person has each value."""
        return Targets.of_codes(self.codes)

    @cached_property
    def _trial(self) -> tuple[Ints, Targets]:
        """A few people of each value, and their values."""
        by_value = (np.flatnonzero(self.codes == code) for code in range(self.codes.max() + 1))
        rows = np.concatenate([rows[:: len(rows) // _TRIAL_PEOPLE + 1] for rows in by_value])
        return rows, self._targets.take(rows)

    def follows_from(self, levels: Levels, bar: Bar = COPY) -> bool:
        """Return whether the column all but settles who has some value of this one."""
        if self._targets.inside.shape[1] == 0:
            return False
        # Among a few people most values of a large category are seen once, so it gets no trial.
        if levels.ordered or len(levels.people) < _TRIAL_PEOPLE // 10:
            rows, targets = self._trial
            if not errors_removed(levels.take(rows), targets, _TRIAL).passes:
                return False
        return errors_removed(levels, self._targets, bar).passes

    def is_copied_by(self, levels: Levels) -> bool:
        """Return whether the column is a copy of this one, even if it has gaps."""
        if self.follows_from(levels):
            return True
        rows = informative_rows(levels)
        if rows is not None and Original(self.codes[rows]).follows_from(levels.take(rows)):
            return True
        # A coarser version, in which several values share a name, follows from this column.
        if not 1 < len(levels.people) <= self.codes.max():
            return False
        coarser = Original(np.where(self.codes < 0, -1, levels.codes))
        return coarser.follows_from(Levels(self.codes + 1, 0, ordered=False))


def estimates_attribute(name: str, numbers: Floats, levels: Levels, attribute: Attribute) -> bool:
    """Return whether a numeric column holds the chances of being in one of the attribute's groups.

    They are fractions or percentages, and either the column is named for the attribute, or it is
    calibrated: of the people with a value of 0.3, about 30% are in the group.
    """
    values = numbers[levels.filled]
    if len(levels.people) <= 3 or values.min() < 0 or values.max() > 100:
        return False
    is_fraction = values.max() <= 1
    for index, column in enumerate(attribute.columns):
        words = {word for text in (column.name, *column.groups) for word in words_of(text)}
        topics = set(map(protected_characteristic, words)) - {None}
        is_named = protected_characteristic(name) in topics
        is_named |= any(len(word) > 2 and word in words for word in words_of(name))
        if is_named and is_fraction:
            return True
        if is_named or is_fraction:
            weights = attribute.only([index]).membership.row_weights()
            usable = levels.filled & weights.any(axis=1)
            for members in weights.T:
                if moves_with(levels, np.where(usable, members, np.nan)) and _is_calibrated(
                    numbers[usable] / (1 if is_fraction else 100), members[usable]
                ):
                    return True
    return False


def _is_calibrated(chances: Floats, members: Floats) -> bool:
    """Return whether these are informative, roughly right chances that each person is a member."""
    share = float(np.clip(members.mean(), 1e-9, 1 - 1e-9))
    slope = np.cov(chances, members)[0, 1] / chances.var()
    is_right = max(abs(slope - 1), abs(chances.mean() / share - 1)) <= _CALIBRATION_TOLERANCE
    return bool(is_right and chances.var() >= _MIN_ESTIMATE_STRENGTH * share * (1 - share))
