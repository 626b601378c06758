"""The predictor for a model that FairSP trained and stored."""

from dataclasses import dataclass

import polars as pl

from core.datasets.dataset import Dataset
from core.datasets.rereading import cells_for
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.membership.interface import Membership
from core.model.inputs import describe_oddities
from core.model.runtime import Model
from core.predictions.direction import Direction
from core.predictions.drivers import with_model_drivers
from core.predictions.other_answers import decisions_under_each_answer
from core.predictions.predictions import Predictions
from core.tables.cells import Rule, read_category
from core.tables.columns import Table
from core.tables.infer import Conventions, rules_for_file
from core.tables.names import find_columns, quote


@dataclass(frozen=True)
class StoredModel:
    """A trained model. It reads a dataset's rows just as it would read the uploaded file, if that
    were sent to it to be scored."""

    model: Model
    direction: Direction
    """Which outcome people want."""

    def predict(self, dataset: Dataset) -> Predictions:
        """Score every row, and express the decisions in the classes of the dataset's label.

        The dataset's positive class may be the model's negative one. The decisions are then
        flipped.
        """
        model, summary = self.model, dataset.summary
        table, rules = _model_inputs(dataset, model)
        scores, oddities = model.score_table(table, rules)
        decisions = model.decide(scores)
        under_each = decisions_under_each_answer(model, table, rules, dataset.attribute, decisions)
        outcome, same_positive_class = self.direction.orient_for_model(
            summary.class_outcome() or model.card.outcome, summary.label_values, model.card.outcome
        )
        return Predictions(
            outcome,
            decisions == same_positive_class,
            scores,
            list(model.card.rules),
            describe_oddities(oddities),
            under_each_answer=None if under_each is None else under_each == same_positive_class,
            one_class_advice="Check that the batch is like the rows that the model was trained on.",
            high_is_positive=same_positive_class,
        )

    def explain(
        self, dataset: Dataset, predictions: Predictions, membership: Membership
    ) -> Predictions:
        """Add the model's own Shapley values, which need no knowledge of the groups."""
        table, rules = _model_inputs(dataset, self.model)
        return with_model_drivers(predictions, self.model, table, rules, dataset.sampling)


def _model_inputs(dataset: Dataset, model: Model) -> tuple[Table, dict[str, Rule]]:
    """Return the dataset's cells under the names of the model's inputs, and how to read each."""
    names = [column.name for column in dataset.summary.columns]
    matches = find_columns(model.card.rules, names, "The model needs a feature")
    table = {
        input_name: _input_cells(dataset, name, input_name, model)
        for input_name, name in zip(model.card.rules, matches, strict=True)
    }
    # Numbers and dates are read already, unless the dataset took their column for categories.
    as_text = {name: cells for name, cells in table.items() if cells.dtype == pl.String}
    stated = Conventions(None, dataset.spec.decimal, dataset.spec.day_first)
    rules = {name: rule for name, rule in model.card.rules.items() if name in as_text}
    return table, model.card.rules | rules_for_file(as_text, rules, stated)


def _input_cells(dataset: Dataset, name: str, input_name: str, model: Model) -> pl.Series:
    """Return the cells of the dataset's column `name`, for the model's input `input_name`."""
    for column in dataset.attribute.columns:
        if column.name == name:
            return _sensitive_cells(dataset, column, input_name, model)
    dataset.summary.find_stored(name, "The model needs a feature", "To keep it, give include.")
    return cells_for(dataset, name, model.card.rules[input_name])


def _sensitive_cells(
    dataset: Dataset, column: SensitiveColumn, input_name: str, model: Model
) -> pl.Series:
    """Return a sensitive column, such as sex, for a model that takes it as an input.

    The cells are the file's original text if that was kept, or else the name of the group that each
    row reported. Refuse groups that were merged under names that the model has never seen.
    """
    if column.name in dataset.spelt:
        return dataset.spelt[column.name]
    rule = model.card.rules[input_name]
    knows_groups = rule.kind == "category" and all(
        model.familiar.knows(input_name, read_category(group, rule)) for group in column.groups
    )
    if (dataset.spec.merge_groups or dataset.spec.bands) and not knows_groups:
        raise InputError(
            f"The model takes {quote(column.name)} as an input, and this dataset holds only its "
            "merged groups. Upload it again in clean mode, or without merging them."
        )
    return dataset.with_answers()[column.name]
