"""Find what a model would have decided, had each person's randomized answer come out differently.

An *answer* is the value that a person reported in a sensitive column, such as sex. A *randomized*
one had random noise added for privacy. A model that takes the answer as an input shares that noise.
Its true rates can still be found, by averaging its decisions over every answer that the noise could
have given (statistics.md, "Models that see the answer").
"""

from itertools import product

import numpy as np
import polars as pl

from core.arrays import Bools
from core.datasets.attribute import Attribute
from core.errors import InputError
from core.model.runtime import Model
from core.tables.cells import Rule, fold
from core.tables.columns import Table, take
from core.tables.names import quote_all


def decisions_under_each_answer(
    model: Model, table: Table, rules: dict[str, Rule], attribute: Attribute, decisions: Bools
) -> Bools | None:
    """Return the decision that each row would get under each combination of answers.

    The array has a row for each row of data, and a column for each combination of one answer from
    every sensitive column. `table` holds the model's inputs, `rules` say how to read them, and
    `decisions` are the model's actual ones. Only randomized cells are varied. The result is None if
    the model uses no such cell.
    """
    input_names = {fold(name): name for name in rules}
    # For each sensitive column: the model's input that it feeds, or None.
    inputs = [input_names.get(fold(column.name)) for column in attribute.columns]
    is_varied = attribute.private_cells & np.array([bool(name) for name in inputs])
    rows = np.flatnonzero(is_varied.any(axis=1))
    _require_single_answers(attribute, inputs, uses_noise=len(rows) > 0)
    if not len(rows):
        return None

    cells = take({name: table[name] for name in rules}, rows)
    # A blank stands for "no answer", where that was one of the values that were randomized.
    possible_answers = [
        [*column.groups, ""] if column.drawn_nonresponse else column.groups
        for column in attribute.columns
    ]
    # Combinations that differ only in columns that the model ignores are scored once.
    scored: dict[tuple[tuple[int, str, str], ...], Bools] = {}
    by_combination = []
    for answers in product(*possible_answers):
        changes = tuple((index, name, answers[index]) for index, name in enumerate(inputs) if name)
        if changes not in scored:
            changed = {
                name: cells[name].set(pl.Series(is_varied[rows, index]), answer)
                for index, name, answer in changes
            }
            scores, _ = model.score_table(cells | changed, rules)
            scored[changes] = decisions.copy()
            scored[changes][rows] = model.decide(scores)
        by_combination.append(scored[changes])
    return np.column_stack(by_combination)


def _require_single_answers(
    attribute: Attribute, inputs: list[str | None], *, uses_noise: bool
) -> None:
    """Refuse a model that takes a sensitive column as an input, if some rows have no single answer.

    Such a row has a set of possible values (from randomizing all the columns jointly), or an
    estimated probability of each group. The model's input for it is not defined.
    """
    has_sets = uses_noise and attribute.is_joint
    has_probabilities = attribute.probabilities is not None and (
        uses_noise or inputs[attribute.proxied_index]
    )
    if has_sets or has_probabilities:
        raise InputError(
            f"The model takes {quote_all(filter(None, inputs))} as an input. Its gaps cannot be "
            f"measured from {'joint answers' if has_sets else 'probabilities'}, so use a model "
            "that does not, such as one of remove_s."
        )
