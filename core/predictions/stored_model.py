"""Run a trained model on a dataset's rows, reading them as `predict-file` would read the upload."""

from itertools import product

import numpy as np
import polars as pl

from core.arrays import Bools
from core.datasets.attribute import Attribute
from core.datasets.dataset import Dataset
from core.datasets.rereading import cells_for
from core.errors import InputError
from core.model.runtime import Model
from core.tables.cells import Rule, fold, read_category
from core.tables.columns import Table, take
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_columns, quote, quote_all


def model_inputs(dataset: Dataset, model: Model) -> tuple[Table, dict[str, Rule]]:
    """The cells under the model's names, and the rules to read them by."""
    names = [column.name for column in dataset.summary.columns]
    found = find_columns(model.card.rules, names, "The model needs a feature")
    table = {
        own: _cells(dataset, name, own, model)
        for own, name in zip(model.card.rules, found, strict=True)
    }
    # Numbers and dates are read already, unless the dataset took their column for categories.
    as_text = {name: cells for name, cells in table.items() if cells.dtype == pl.String}
    stated = Conventions(None, dataset.spec.decimal, dataset.spec.day_first)
    rules = {name: rule for name, rule in model.card.rules.items() if name in as_text}
    return table, model.card.rules | rules_for_file(as_text, rules, stated)


def _cells(dataset: Dataset, name: str, own_name: str, model: Model) -> pl.Series:
    rule, spelt = model.card.rules[own_name], dataset.spelt.get(name)
    for column in dataset.attribute.columns:
        if column.name == name and spelt is not None:
            return spelt
        if column.name == name:
            is_regrouped = dataset.spec.merge_groups or dataset.spec.bands
            keys = (read_category(group, rule) for group in column.groups)
            readable = rule.kind == "category" and all(
                model.familiar.knows(own_name, k) for k in keys
            )
            if is_regrouped and not readable:
                raise InputError(
                    f"The model takes {quote(name)} as an input, and this dataset holds only its "
                    "merged groups. Upload it again in clean mode, or without merging them."
                )
            return dataset.with_answers()[name]

    dataset.summary.find_stored(name, "The model needs a feature", "To keep it, give include.")
    return cells_for(dataset, name, rule)


def decisions_under_each_answer(
    model: Model, table: Table, rules: dict[str, Rule], attribute: Attribute, decisions: Bools
) -> Bools | None:
    """By row and combination of answers: the decision if its private cells had been those.

    None unless the model has a randomized answer among its inputs.
    """
    inputs = {fold(name): name for name in rules}
    seen = [inputs.get(fold(column.name)) for column in attribute.columns]
    is_private = attribute.private_cells & np.array(list(map(bool, seen)))
    rows = np.flatnonzero(is_private.any(axis=1))
    has_sets = len(rows) and attribute.is_joint
    if has_sets or (attribute.probabilities and (len(rows) or seen[attribute.proxied_place])):
        raise InputError(
            f"The model takes {quote_all(filter(None, seen))} as an input. Its gaps cannot be "
            f"measured from {'joint answers' if has_sets else 'probabilities'}, so use a model "
            "that does not, such as one of remove_s."
        )
    if not len(rows):
        return None
    own = take({name: table[name] for name in rules}, rows)
    choices = [
        [*column.groups, *[""] * bool(column.drawn_nonresponse)] for column in attribute.columns
    ]
    found: dict[tuple[tuple[int, str, str], ...], Bools] = {}
    by_answer = []
    for answers in product(*choices):
        changes = tuple((at, name, answers[at]) for at, name in enumerate(seen) if name)
        if changes not in found:
            changed = {
                name: own[name].set(pl.Series(is_private[rows, at]), answer)
                for at, name, answer in changes
            }
            found[changes] = decisions.copy()
            found[changes][rows] = model.score_table(own | changed, rules)[0] >= 0.5
        by_answer.append(found[changes])
    return np.column_stack(by_answer)
