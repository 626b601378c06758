"""Fit one model: split the rows, encode them, train, export the file, and score the held-out rows.

Training jobs and the runs of an experiment share these steps.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools
from core.datasets.dataset import Dataset
from core.errors import TrainingError
from core.jobs.correction import corrected_attribute
from core.jobs.training.plan import FitPlan
from core.jobs.training.split import split_rows
from core.methods.fitting import FITS
from core.methods.task import Fit, Progress, Task, progress_between
from core.model.encoder import Encoder, Features
from core.model.runtime import Model
from core.model.scorers import export
from core.predictions.predictions import Predictions
from core.tables.names import quote_all

_GUESS_IGNORED = (
    "The guarantee is for one row, and the split was by row. To protect each person's rows "
    "together, upload the table with person_column stated."
)
_RARE_OUTCOME = "If the outcome is rare, set threshold to 'balanced' or to a lower value."


@dataclass(frozen=True)
class Trained:
    """A model that has just been fitted, with what its report needs."""

    task: Task
    """The training rows, as the method was given them."""
    fit: Fit
    """What the method returned."""
    model: Model
    """The exported file, loaded."""
    held_out: Features
    """The features of the held-out rows, and their indices in the dataset."""
    predictions: Predictions
    """The exported file's predictions for the held-out rows."""


def fit_model(
    dataset: Dataset,
    plan: FitPlan,
    *,
    threads: int,
    progress: Progress,
    wants_companions: bool = True,
    excused: Bools | None = None,
) -> Trained:
    """Train the plan's method, and score the held-out rows with the exported model.

    Any row that stands for several identical people must already have been expanded into a row for
    each. `wants_companions` also fits the models that a report compares this one with. `excused`
    marks the groups that are too small for the report to judge, which training need not hold to the
    fairness limit.
    """
    settings, summary = plan.settings, dataset.summary
    progress("encoding", 0)
    # A guess at which rows are the same person comes from the data, so it must not shape a
    # differentially private model. Only such a model has a privacy `cost`.
    ignores_people = summary.person_is_guessed and settings.cost() is not None
    visible = dataset
    if ignores_people:
        visible = replace(dataset, sampling=replace(dataset.sampling, people=None))
    rows = split_rows(visible, plan.split)
    rules = {name: summary.rules[name] for name in plan.features}
    encoder = Encoder(settings.choose_features(visible, rules, rows.training))

    warnings = list(rows.warnings)
    if ignores_people:
        warnings.append(_GUESS_IGNORED)
    if unused := [name for name in rules if name not in encoder.rules]:
        warnings.append(
            f"The budget was too small to learn anything of {quote_all(unused)}, so the model "
            "does not use them."
        )

    table = settings.inputs(dataset, encoder.rules)
    task = Task(
        Features(encoder, table, rows.training, threads),
        dataset.labels[rows.training],
        corrected_attribute(dataset, rows.training, predictions=[]),
        rows.training_sampling,
        plan.outcome.positive_is_favorable,
        plan.split.seed,
        progress_between(progress, 0.05, 0.75),
        wants_companions,
        held_out_rows=len(rows.held_out),
        excused=excused,
    )
    fit = FITS[settings.method](task, settings)

    progress("scoring the held-out rows", 0.75)
    sensitive_inputs = [
        column.name for column in dataset.attribute.columns if column.name in encoder.rules
    ]
    model = Model(export(encoder, fit.scorer, plan.outcome, sensitive_inputs), threads)
    held_out = Features(encoder, table, rows.held_out, threads)
    scores, _ = model.score_table(held_out.cells)
    if not np.isfinite(scores).all():
        raise TrainingError("Training diverged: the model's scores are not numbers.")
    predictions = Predictions(
        plan.outcome,
        model.decide(scores),
        scores,
        list(encoder.rules),
        warnings,
        one_class_advice=_RARE_OUTCOME,
    )
    return Trained(task, fit, model, held_out, predictions)
