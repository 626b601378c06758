"""Split, encode, fit, score and report. Experiments share the first four steps."""

import secrets
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Bools, Floats
from core.datasets.dataset import Dataset, Rows
from core.errors import InputError, TrainingError
from core.fairness.estimation.shares import surely_under
from core.ingest.protect.randomizing import shuffled
from core.jobs.champion import read_champion
from core.jobs.checks import feature_names
from core.jobs.correction import corrected_attribute, with_correction
from core.jobs.measuring import rows_to_measure
from core.jobs.requests import Champion, Split, TrainingRequest, as_stored
from core.jobs.training.split import split_rows
from core.methods.auxiliary.inference import Inference
from core.methods.auxiliary.proxies import AttributeModel
from core.methods.fitting import FITS
from core.methods.settings import MethodSettings
from core.methods.task import Fit, Progress, Task, UnseenMargins, no_progress, part
from core.model.encoder import Encoder, Features
from core.model.probability import fit_curve, log_odds_of
from core.model.runtime import Model
from core.model.scorers import export
from core.predictions.drivers import with_model_drivers
from core.predictions.stored_model import decisions_under_each_answer
from core.report.builder import build_report
from core.report.measured import Predictions, TrainingResults
from core.report.types import Report
from core.tables.names import quote_all
from core.threads import together

_GUESS_IGNORED = (
    "The guarantee is for one row, and the split was by row. To protect each person's rows "
    "together, upload the table with person_column stated."
)
_RARE_OUTCOME = "If the outcome is rare, set threshold to 'balanced' or to a lower value."


@dataclass(frozen=True)
class Trained:
    task: Task
    fit: Fit
    runnable: Model
    held_out: Rows
    held_out_features: Features
    predictions: Predictions
    """Of the held-out rows, from the exported file."""


def train(
    dataset: Dataset,
    request: TrainingRequest,
    *,
    threads: int = 1,
    progress: Progress = no_progress,
) -> tuple[bytes, Report]:
    """The model's ONNX file, and its report on the held-out rows."""
    dataset = _a_row_for_each_person(dataset, request)
    every_row = rows_to_measure(dataset, request)  # First, so that a refusal costs no training.
    excused, champion, settings = None, None, request
    if request.min_share:
        membership = dataset.attribute.filled_in().membership
        excused = surely_under(membership, dataset.sampling, request.min_share)
    if isinstance(request, Champion) and request.champion_column:
        champion = read_champion(dataset, request, request.favorable_label)
        settings = _at_champions_rate(dataset, request, champion)
    trained = fit_model(
        dataset, settings, request, threads=threads, progress=progress, excused=excused
    )
    task, held_out, features = trained.task, trained.held_out, trained.held_out_features.encoded()

    progress("measuring", 0.8)
    companions = trained.fit.companions
    scores, guessed = together(
        threads,
        lambda: companions.score(features) if companions else None,
        lambda: _guess_attribute(trained),
    )
    inference, prior = guessed
    results = TrainingResults(
        trained.fit,
        training_rows=len(task),
        threshold=trained.fit.threshold or task.threshold(request),
        companions=scores,
        inference=inference,
        champion=champion.take(features.rows) if champion else None,
    )
    measured = replace(every_row.take(features.rows), prior=prior)
    predictions = trained.predictions
    judged = [predictions, *filter(None, [results.champion])]
    measured = with_correction(measured, dataset, features.rows, judged)
    under_each = decisions_under_each_answer(
        trained.runnable,
        features.cells,
        features.encoder.rules,
        held_out.attribute,
        predictions.decisions,
    )
    warnings = predictions.warnings + (champion.warnings if champion else [])
    predictions = replace(predictions, under_each_answer=under_each, warnings=warnings)
    if request.drivers:
        predictions = with_model_drivers(
            predictions, trained.runnable, features.cells, features.encoder.rules, held_out.sampling
        )
    report = build_report(measured, predictions, request, as_stored(request), results)
    return _finished_file(trained, request), report


def _guess_attribute(trained: Trained) -> tuple[Inference, Floats | None]:
    """How well the features give it away, and their guess for each held-out row."""
    task, rows, features = trained.task, trained.held_out, trained.held_out_features
    # A model that is given the answers would make each row's prior depend on its own noise.
    skipped = [column.name for column in task.attribute.columns]
    guesser = AttributeModel(task.features, task.attribute.answers_alone(), task.sampling, skipped)
    return guesser.inference(features, rows.attribute, rows.sampling), guesser.prior(features)


def _finished_file(trained: Trained, settings: MethodSettings) -> bytes:
    """With the curve for `probability`, unless that would spend more of a privacy budget."""
    if settings.cost() is not None:
        return trained.runnable.content
    rows, scores = trained.held_out, trained.predictions.scores
    unseen = trained.fit.unseen or UnseenMargins(
        log_odds_of(np.asarray(scores)), rows.labels, rows.sampling
    )
    return trained.runnable.with_probability(
        fit_curve(unseen.margins, unseen.labels, unseen.sampling)
    )


def _at_champions_rate(
    dataset: Dataset, request: TrainingRequest, champion: Predictions
) -> TrainingRequest:
    """On the training rows, unless the request has a rate of its own."""
    if getattr(request, "selection_rate", None):
        return request
    rows = split_rows(dataset, request).training
    if champion.undecided is not None:
        rows = rows[~champion.undecided[rows]]
    if len(np.unique(champion.decisions[rows])) < 2:
        raise InputError("champion_column: it gives every training row the same decision.")
    rate = dataset.sampling.take(rows).mean(champion.decisions[rows])
    return request.model_copy(update={"selection_rate": rate})


def _a_row_for_each_person(dataset: Dataset, request: TrainingRequest) -> Dataset:
    if dataset.sampling.counts is None or request.cost() is None:
        return dataset.expanded(request.seed)
    # Moving one person to another counted row shifts everyone between them. For a private model
    # that must not change who is trained on, so the order is secret.
    return shuffled(dataset.expanded(secrets.randbits(128)))


def fit_model(
    dataset: Dataset,
    settings: MethodSettings,
    split: Split,
    *,
    threads: int,
    progress: Progress,
    wants_companions: bool = True,
    excused: Bools | None = None,
) -> Trained:
    """The dataset must have no counts."""
    summary, outcome = dataset.summary, dataset.summary.outcome
    if outcome is None:
        raise InputError("The dataset has no label.")
    outcome = outcome.favoring(settings.favorable_label, summary.label_values)
    progress("encoding", 0)
    # A guess comes from the rows, so it must not shape a model that protects them.
    ignores_guess = summary.person_is_guessed and settings.cost() is not None
    seen = (
        replace(dataset, sampling=replace(dataset.sampling, people=None))
        if ignores_guess
        else dataset
    )
    rows = split_rows(seen, split)
    rules = {name: summary.rules[name] for name in feature_names(summary, split)}
    encoder = Encoder(settings.choose_features(seen, rules, rows.training))
    warnings = rows.warnings + [_GUESS_IGNORED] * ignores_guess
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
        outcome.positive_is_favorable,
        split.seed,
        part(progress, 0.05, 0.75),
        wants_companions,
        held_out_rows=len(rows.held_out),
        excused=excused,
    )
    fit = FITS[settings.method](task, settings)

    progress("scoring the held-out rows", 0.75)
    sensitive = [own.name for own in dataset.attribute.columns if own.name in encoder.rules]
    model, features = (
        export(encoder, fit.scorer, outcome, sensitive),
        Features(encoder, table, rows.held_out, threads),
    )
    runnable = Model(model, threads)
    scores = runnable.score_table(features.cells)[0]
    if not np.isfinite(scores).all():
        raise TrainingError("Training diverged: the model's scores are not numbers.")
    predictions = Predictions(
        outcome,
        scores >= 0.5,
        scores,
        list(encoder.rules),
        warnings,
        one_class_advice=_RARE_OUTCOME,
    )
    return Trained(
        task,
        fit,
        runnable,
        dataset.without_table().take(rows.held_out),
        features,
        predictions,
    )
