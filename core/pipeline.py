"""Split, encode, train, report: the one path that jobs and experiments share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.arrays import Floats, Ints
from core.datasets.binary import NO_LABEL, Outcome, read_flags
from core.datasets.dataset import Dataset, find_stored
from core.errors import InputError, TrainingError
from core.fairness.proxies import AttributeModel
from core.methods.adversarial import fit_one_adversary, fit_plain
from core.methods.calibrated.fit import fit_calibrated
from core.methods.corscale import fit_corscale
from core.methods.dp_margin.fit import fit_dp_margin
from core.methods.dp_margin.public import public_features
from core.methods.fairrf import fit_fairrf
from core.methods.fairsp import fit_fairsp
from core.methods.rnf import fit_rnf
from core.methods.settings import AnySettings, DpMarginSettings
from core.methods.task import Fit, Progress, Task, no_progress, part
from core.model.encoder import Encoder, Features
from core.model.runtime import Model
from core.model.schema import fit_schema, reported_features
from core.model.scorers import export
from core.preflight import feature_names, require_rows
from core.report.build import Measured, build_report, describe_run
from core.report.experiment import RunResult, score_run
from core.report.training import add_training_findings
from core.report.types import Report
from core.requests import AnyJob, RunRequest, Split, as_stored

METHODS: dict[str, Callable[[Task, Any], Fit]] = {
    "fairsp": fit_fairsp,
    "calibrated": fit_calibrated,
    "vanilla": fit_plain,
    "remove_s": fit_plain,
    "clean": fit_one_adversary,
    "private": fit_one_adversary,
    "clean_private": fit_one_adversary,
    "rnf": fit_rnf,
    "fairrf": fit_fairrf,
    "corscale": fit_corscale,
    "dp_margin": fit_dp_margin,
}


@dataclass(frozen=True)
class Trained:
    task: Task
    fit: Fit
    outcome: Outcome
    model: bytes
    held_out: Features
    scores: Floats
    """Of the held-out rows, from the exported file."""


def split_rows(dataset: Dataset, split: Split) -> tuple[Ints, Ints]:
    """The training and held-out rows. A random split never looks at a row's values."""
    rows = np.flatnonzero(dataset.labels != NO_LABEL)
    if split.test_column:
        name = find_stored(dataset.summary, split.test_column, "test_column")
        held = read_flags(name, dataset.table[name], "test_column")[rows]
    else:
        order = np.random.default_rng(split.seed).permutation(len(rows))
        held = order < round(len(rows) * split.test_fraction)
    require_rows(int((~held).sum()), int(held.sum()))
    return rows[~held], rows[held]


def fit_model(
    dataset: Dataset, settings: AnySettings, split: Split, threads: int, progress: Progress
) -> Trained:
    outcome = dataset.summary.outcome
    if outcome is None:
        raise InputError("The dataset has no label.")
    progress("encoding", 0)
    training, held = split_rows(dataset, split)
    labels = dataset.labels[training]
    rules = {name: dataset.summary.rules[name] for name in feature_names(dataset.summary, split)}
    table = dataset.table
    if isinstance(settings, DpMarginSettings):
        features = public_features(settings, rules, dataset)
    else:
        if labels.min() == labels.max():
            raise InputError("Every training row has the same label. Too few rows have the other.")
        features = fit_schema(table, rules, training)
    if settings.method == "vanilla":
        table = dataset.with_reports()
        features += reported_features(dataset.attribute.columns)
    encoder = Encoder(features)

    task = Task(
        Features(encoder, table, training, threads),
        labels,
        dataset.attribute.take(training),
        outcome.positive_is_favorable,
        split.seed,
        part(progress, 0.05, 0.7),
    )
    fit = METHODS[settings.method](task, settings)

    progress("scoring the held-out rows", 0.7)
    model, held_out = export(encoder, fit.scorer, outcome), Features(encoder, table, held, threads)
    scores = Model(model, threads).score_table(held_out.cells)[0]
    if not np.isfinite(scores).all():
        raise TrainingError("Training diverged: the model's scores are not numbers.")
    return Trained(task, fit, outcome, model, held_out, scores)


def train(
    dataset: Dataset, request: AnyJob, *, threads: int = 1, progress: Progress = no_progress
) -> tuple[bytes, Report]:
    """The model's ONNX file, and its report on the held-out rows."""
    trained = fit_model(dataset, request, request, threads, progress)
    task, held_out = trained.task, trained.held_out
    progress("measuring", 0.75)
    # A model that is given the reports would make each row's prior depend on its own noise.
    skipped = [column.name for column in dataset.attribute.columns]
    guesser = AttributeModel(task.features, task.attribute, skipped)
    measured = Measured(dataset, held_out.rows, guesser.prior(held_out))
    run = describe_run(
        dataset,
        request.method,
        as_stored(request),
        columns=list(held_out.encoder.rules),
        measured_rows=len(held_out),
        training_rows=len(task),
    )
    decisions = trained.scores >= 0.5
    report = build_report(
        "train",
        measured,
        decisions,
        trained.scores,
        outcome=trained.outcome,
        target=request,
        run=run,
    )
    report.privacy.inference = guesser.inference(held_out, measured.attribute)
    add_training_findings(
        report, trained.fit, measured, held_out, decisions, task.threshold(request)
    )
    return trained.model, report


def run_once(
    dataset: Dataset, request: RunRequest, *, threads: int = 1, progress: Progress = no_progress
) -> RunResult:
    """One run of an experiment, scored on the true attribute. Its model is not kept."""
    dataset = dataset.redrawn(request.epsilon, request.clean_ratio, request.split.seed)
    trained = fit_model(dataset, request.settings, request.split, threads, progress)
    return score_run(Measured(dataset, trained.held_out.rows), trained.scores >= 0.5)
