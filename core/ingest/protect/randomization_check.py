"""Check that answers which the uploader says are randomized can really have been.

An *answer* is the group, such as sex, that a person reported. A *private* one is randomized: it had
random noise added, with less noise at a larger epsilon. Whatever their true group, such a person
gives each answer with some minimum chance. So no answer can be much rarer than that, in any
subgroup of the private rows. True values that were taken for randomized ones would be "corrected"
into hugely inflated differences between groups (statistics.md, "The check on randomized values").
"""

import numpy as np

from core.arrays import Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.datasets.spec import DatasetSpec, for_column
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.membership.plausibility import FALSE_REFUSALS, Answers, find_shortfall
from core.ingest.prepare.sensitive import SensitiveCells
from core.privacy.randomized_response import other_probability
from core.tables.names import quote, quote_all


def private_answers(attribute: Attribute) -> list[Answers]:
    """Return the attribute's private answers, split by how they were randomized.

    There is an entry for each column, or if they were randomized jointly, for each choice of
    private columns that some row has.
    """
    if (subsets := attribute.subsets) is None:
        private = np.where(attribute.clean, UNKNOWN, attribute.answers)
        return [
            Answers.of_column(column.name, answers, column.full_channel.min(axis=0))
            for column, answers in zip(attribute.columns, private.T, strict=True)
        ]
    return [
        Answers(
            [attribute.columns[index].name for index in columns],
            rows,
            noise.members(subsets.sets[rows]),
            np.full(noise.values, noise.other_chance),
        )
        for rows, columns, noise in subsets.by_kind()
    ]


def check_randomized(
    sensitive: SensitiveCells,
    spec: DatasetSpec,
    rows: Ints,
    features: dict[str, Levels],
    labels: Ints,
) -> None:
    """Refuse a `randomized` file whose answers on these rows its epsilon cannot have given.

    They are tested overall, within the ranges or categories of each feature, and within each label.
    """
    if spec.mode != "randomized":
        return
    subgroups = {name: levels.subgroups() for name, levels in features.items()}
    subgroups[spec.label or "the label"] = labels + 1  # A row with no label has -1.
    attribute = sensitive.attribute.take(rows)
    checked = private_answers(attribute) if spec.is_joint else []
    if not spec.is_joint:  # Each column is checked in the values that were randomized, unmerged.
        for column, codes, clean in zip(
            attribute.columns, sensitive.codes, attribute.clean.T, strict=True
        ):
            values = len(column.answer_of_value)
            min_chances = np.full(values, other_probability(column.answer_epsilon, values))
            checked.append(
                Answers.of_column(column.name, np.where(clean, UNKNOWN, codes[rows]), min_chances)
            )
    for index, answers in enumerate(checked):
        epsilon = for_column(spec.epsilon, index) or 0
        _require_randomized(answers, epsilon, subgroups, FALSE_REFUSALS / len(checked))


def _require_randomized(
    answers: Answers, epsilon: float, subgroups: dict[str, Ints], chance: float
) -> None:
    """Refuse answers that this ε cannot have produced, overall or in any subgroup.

    `subgroups` has each row's subgroup, under the name of the column that defines it. `chance` is
    the accepted chance of refusing answers that were properly randomized.
    """
    everyone = np.zeros(answers.rows.max(initial=0) + 1, dtype=np.int64)
    name = find_shortfall(answers, {"": everyone, **subgroups}, chance)
    if name is not None:
        where = f" among rows that are alike in {quote(name)}" if name else ""
        noun = "columns" if len(answers.columns) > 1 else "column"
        what = f"{noun} {quote_all(answers.columns)}"
        min_chance = answers.min_chances.min()
        raise InputError(
            f"epsilon: {what} cannot have been randomized at epsilon {epsilon:g}. Each value would "
            f"be the answer of at least {min_chance:.1%} of any set of private rows, and "
            f"one is far rarer{where}. If the values are true, use raw or clean mode. Otherwise "
            "check epsilon and groups, and exclude any column made from them."
        )
