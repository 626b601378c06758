"""Run a training job: fit a model, and report on the rows that were held out of training.

The *attribute* is what people are compared by, such as sex. A person's *answer* is the group that
they reported, which may have random noise added for privacy. A *private model* is another matter:
it is trained with differential privacy, and only its settings have a `cost`.

The *champion* is the model in use, if the job is a search for a fairer alternative to it.
*Companions* are models that are fitted only for the report to compare the new one with.
"""

import secrets
from dataclasses import replace

import numpy as np

from core.arrays import Bools, Floats
from core.datasets.dataset import Dataset, Rows
from core.errors import InputError
from core.fairness.estimation.shares import surely_under
from core.ingest.protect.randomizing import shuffled
from core.jobs.correction import with_correction
from core.jobs.training.fit import Trained, fit_model
from core.jobs.training.plan import FitPlan, TrainingPlan
from core.jobs.training.signal import says_something
from core.jobs.training.split import split_rows
from core.methods.auxiliary.inference import Inference
from core.methods.auxiliary.proxies import AttributeModel
from core.methods.task import Progress, UnseenMargins, no_progress
from core.model.probability import fit_curve, log_odds_of
from core.predictions.champion import Champion
from core.predictions.drivers import with_model_drivers
from core.predictions.other_answers import decisions_under_each_answer
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.report import Report, build_report
from core.report.subject import Subject, TrainingResults
from core.threads import run_in_parallel

_OTHERS_SAY_NOTHING = (
    "But the other features say next to nothing of the label, so a model of them would be useless."
)


def train(
    dataset: Dataset, plan: TrainingPlan, *, threads: int = 1, progress: Progress = no_progress
) -> tuple[bytes, Report]:
    """Return the trained model's ONNX file, and its report on the held-out rows."""
    uploaded = _with_a_row_for_each_person(dataset, plan.fit)
    dataset = replace(uploaded, summary=plan.fit.choice.applied_to(uploaded.summary))
    # The report's columns and the champion are read first, so that a refusal costs no training.
    every_row = MeasuredRows.of(dataset, plan.report)
    champion = Champion(plan.champion).predict(dataset) if plan.champion else None
    _ask_before_a_useless_model(dataset, plan.fit, threads)
    trained = fit_model(
        dataset,
        _at_champions_rate(dataset, plan.fit, champion) if champion else plan.fit,
        threads=threads,
        progress=progress,
        excused=_excused_groups(dataset, plan.report.options.min_share),
    )

    features, companions = trained.held_out.encoded(), trained.fit.companions
    measured = every_row.take(features.rows)
    held_out = measured.rows
    progress("measuring", 0.8)
    companion_scores, guess = run_in_parallel(
        threads,
        lambda: companions.score(features) if companions else None,
        lambda: _guess_attribute(trained, held_out),
    )
    inference, prior = guess
    results = TrainingResults(
        trained.fit,
        training_rows=len(trained.task),
        threshold=trained.fit.threshold or trained.task.threshold(plan.fit.settings),
        companions=companion_scores,
        inference=inference,
        champion=champion.take(features.rows) if champion else None,
    )

    predictions = trained.predictions
    compared = [predictions, results.champion] if results.champion else [predictions]
    # A feature that the model must not use may still help to measure it.
    measured = with_correction(replace(measured, prior=prior, dataset=uploaded), compared)
    measured = replace(measured, dataset=dataset)
    model, cells, rules = trained.model, features.cells, features.encoder.rules
    under_each_answer = decisions_under_each_answer(
        model, cells, rules, held_out.attribute, predictions.decisions
    )
    predictions = replace(predictions, under_each_answer=under_each_answer)
    if champion:
        predictions = replace(
            predictions.with_warnings(champion.warnings), findings=champion.findings
        )
    if plan.report.options.drivers:
        predictions = with_model_drivers(predictions, model, cells, rules, held_out.sampling)
    report = build_report(Subject(plan.report, measured, predictions, results))
    return _finished_file(trained, held_out, plan.fit), report


def _with_a_row_for_each_person(dataset: Dataset, plan: FitPlan) -> Dataset:
    """Expand any rows that stand for several people, so that people can be split one by one."""
    if dataset.sampling.counts is None or plan.settings.cost() is None:
        return dataset.expanded(plan.split.seed)
    # Moving one person to another counted row shifts everyone between them. For a private model
    # that must not change who is trained on, so the order is secret.
    return shuffled(dataset.expanded(secrets.randbits(128)))


def _ask_before_a_useless_model(dataset: Dataset, plan: FitPlan, threads: int) -> None:
    """Ask about any column that the upload left out because it nearly decides the label, if the
    features say nothing of the label on the training rows."""
    if not plan.choice.in_doubt:
        return
    rows = split_rows(dataset, plan.split).training
    if not says_something(dataset, plan.features, rows, threads):
        raise plan.choice.question(_OTHERS_SAY_NOTHING)


def _excused_groups(dataset: Dataset, min_share: float | None) -> Bools | None:
    """Mark the groups that are surely under `min_share`, which training need not hold to the limit
    since the verdict will not judge them."""
    if not min_share:
        return None
    return surely_under(
        dataset.attribute.with_uncorrected_probabilities().membership, dataset.sampling, min_share
    )


def _at_champions_rate(dataset: Dataset, plan: FitPlan, champion: Predictions) -> FitPlan:
    """Return the plan, set to give as many positive decisions as the champion does on the training
    rows. A selection rate that the user asked for stays."""
    plan = replace(plan, outcome=champion.outcome)  # `favorable_prediction` may have settled it.
    if getattr(plan.settings, "selection_rate", None):
        return plan
    rows = split_rows(dataset, plan.split).training
    if champion.undecided is not None:
        rows = rows[~champion.undecided[rows]]
    if len(np.unique(champion.decisions[rows])) < 2:
        raise InputError("champion_column: it gives every training row the same decision.")
    rate = dataset.sampling.take(rows).mean(champion.decisions[rows])
    return replace(plan, settings=plan.settings.model_copy(update={"selection_rate": rate}))


def _guess_attribute(trained: Trained, held_out: Rows) -> tuple[Inference, Floats | None]:
    """Predict people's groups from their features. Return how well that works, and each held-out
    row's chance of each group, which the report uses as a prior to narrow its intervals."""
    task, features = trained.task, trained.held_out
    # With the answers among its inputs, each row's prior would depend on that row's own noise.
    skipped = [column.name for column in task.attribute.columns]
    guesser = AttributeModel(task.features, task.attribute.answers_alone(), task.sampling, skipped)
    inference = guesser.inference(features, held_out.attribute, held_out.sampling)
    return inference, guesser.prior(features)


def _finished_file(trained: Trained, held_out: Rows, plan: FitPlan) -> bytes:
    """Return the model's file, with the curve that turns its scores into calibrated chances.

    A private model gets no curve, since fitting one would spend more of its privacy budget.
    """
    if plan.settings.cost() is not None:
        return trained.model.content
    unseen = trained.fit.unseen or UnseenMargins(
        log_odds_of(np.asarray(trained.predictions.scores)), held_out.labels, held_out.sampling
    )
    return trained.model.with_probability(fit_curve(unseen.margins, unseen.labels, unseen.sampling))
