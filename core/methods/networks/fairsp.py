"""FairSP: Algorithm 1 of Chen and others (2023), "When Fairness Meets Privacy"."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from core.arrays import Bools, Floats
from core.errors import InputError
from core.methods.networks.adversarial import Adversary, answers_as_true, debias
from core.methods.networks.network import Trainer, rows_of, tensor_of
from core.methods.settings import FairSPSettings
from core.methods.task import Fit, Progress, Task

_CLEAN_PEOPLE_TO_ESTIMATE = 20
"""Per group. With fewer, the matrix that epsilon gives is the safer one."""
_CORRECTION_STEPS = 100
"""The adversaries need only a rough corrector, so it gets the fewest steps of any network."""
_SHARPENING = 3
"""The power that the corrector's chances are raised to: 0.7 against 0.3 becomes 0.93."""


def fit_fairsp(task: Task, settings: FairSPSettings) -> Fit:
    trainer = Trainer(task, settings)
    attribute = trainer.task.attribute
    clean, private = attribute.clean_rows, attribute.private_rows | attribute.estimated_rows
    answered = corrected = answers_as_true(trainer.task)
    details: dict[str, Any] = {"corruption": None}

    if settings.correction and private.any():
        source = _corruption_source(settings, trainer.task)
        likelihood = attribute.membership.row_likelihood()
        if source == "estimated":
            # Line 4: g predicts the answers, on the private rows.
            g = _fit_groups(
                trainer,
                "predicting answers",
                answered,
                [attribute.private_rows],
                trainer.progress(0, 0.15),
            )
            # Lines 5 and 6, equation 7: row m of C is g's mean over the clean rows of group m.
            corruption = estimate_corruption(g[clean], answered[clean])
            likelihood[attribute.private_rows] = (answered @ corruption.T)[attribute.private_rows]
        else:
            corruption = attribute.channel
        # Lines 7 and 8, equation 8: g' fits clean values as they are, and answers through C.
        corrected = _fit_groups(
            trainer, "correcting answers", likelihood, [clean, private], trainer.progress(0.15, 0.3)
        )
        if attribute.correction:  # The probabilities know what the features do not.
            corrected = np.where(private[:, None], corrected * likelihood, corrected) + 1e-9
        # Line 10: its predictions are the corrected attribute. They are sharpened and not
        # rounded, which would erase any group that is nobody's likeliest.
        corrected = corrected**_SHARPENING / (corrected**_SHARPENING).sum(axis=1, keepdims=True)
        details = {"corruption": source, "corruption_matrix": corruption.round(4).tolist()}

    # Line 11, equation 10: one adversary for the clean rows, and one for the corrected rows.
    adversaries = [
        Adversary(clean, answered, settings.beta),
        Adversary(private, corrected, settings.beta * settings.alpha),
    ]
    network = debias(trainer, adversaries, trainer.progress(0.3, 1))
    return Fit(trainer.scorer(network), trainer.baseline(), details)


def estimate_corruption(predicted_answers: Floats, true_membership: Floats) -> Floats:
    totals = true_membership.T.astype(np.float64) @ predicted_answers
    return np.asarray(totals / true_membership.sum(axis=0)[:, None])


def _corruption_source(settings: FairSPSettings, task: Task) -> str:
    attribute, groups = task.attribute, task.attribute.groups
    if not attribute.private_rows.any():
        return "known"
    clean_sizes = attribute.answers_alone().membership.total(
        task.sampling.headcount(attribute.clean_rows)
    )
    if settings.corruption == "estimated" and not clean_sizes.all():
        raise InputError(
            "corruption: 'estimated' needs clean training rows from every group, and "
            f"{groups[clean_sizes.argmin()]!r} has none. Use 'known', or leave it out."
        )
    enough = round(clean_sizes.min()) >= _CLEAN_PEOPLE_TO_ESTIMATE
    # The estimate is of single answers, and would waste the rest of a set, or the probabilities.
    is_single = not (attribute.is_joint or attribute.correction)
    return settings.corruption or ("estimated" if enough and is_single else "known")


def _fit_groups(
    trainer: Trainer, stage: str, likelihood: Floats, parts: list[Bools], progress: Progress
) -> Floats:
    """P(group | x) for every row, by maximum likelihood. Each of `parts` has its own mean loss."""
    network = trainer.network(likelihood.shape[1])
    rows = np.logical_or.reduce(parts)
    # A handful of clean rows must not outweigh thousands of answers.
    weights = sum(part / max(part.sum() / rows.sum(), 0.05) for part in parts)
    chances, weight = tensor_of(likelihood), tensor_of(weights)

    def loss(batch: Tensor) -> Tensor:
        groups = network(rows_of(trainer.inputs, batch)).softmax(dim=1)
        fit = (groups * rows_of(chances, batch)).sum(dim=1).clamp_min(1e-12).log()
        return fit @ rows_of(weight, batch) / -len(batch)

    steps = min(trainer.steps, _CORRECTION_STEPS)
    places = torch.from_numpy(np.flatnonzero(rows))
    trainer.train(stage, network.layers, loss, progress, rows=places, steps=steps)
    with torch.no_grad():
        return network(trainer.inputs).softmax(dim=1).numpy()
