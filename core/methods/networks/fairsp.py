"""FairSP: Algorithm 1 of Chen and others (2023), "When Fairness Meets Privacy".

It trains a classifier that is fair between *groups*, the values of a sensitive attribute such as
sex. A person's *answer* is the group that they reported. Only a few told the truth for certain. The
others' answers were *randomized*: replaced by another group with some chance, for privacy. A
smaller *epsilon* makes that chance higher.

The comments in `fit_fairsp` follow the algorithm's lines, in the paper's symbols:

- X is a row's features.
- D_c is the *clean* rows, whose answer A_c is the true group.
- D_p is the *private* rows, whose answer A_p was randomized.
- C is the *corruption matrix*: C[m, r] is the chance that a member of group m answers r.
- g is a network that predicts the randomized answer from X.
- g' is the *corrector*, a network that predicts the true group from X. Its output is A_p'.
- β weighs fairness against accuracy, and α weighs the private rows against the clean ones.

It departs from the paper in three ways: the optimizer is Adam in place of Adadelta, A_p' is a
sharpened probability, and the default β is lower (training.md).
"""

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

_MIN_CLEAN_PEOPLE_PER_GROUP = 20
"""The fewest clean people that every group needs for C to be estimated by default. With fewer, the
matrix that epsilon gives is the safer one."""
_CORRECTION_STEPS = 100
"""The most batches that g and g' are each trained on. The adversaries need only a rough corrector,
so these get the fewest steps of any network."""
_MIN_PART_SHARE = 0.05
"""The least share of the rows that D_c or D_p is taken to have when their losses are weighted. It
caps a row's weight at 20, where the paper's equal weighting has no cap."""
_SHARPENING = 3
"""The power that the corrector's chances are raised to before they are rescaled to add up to 1. It
makes them nearly decisive without rounding: 0.7 against 0.3 becomes 0.93."""


def fit_fairsp(task: Task, settings: FairSPSettings) -> Fit:
    """Train a fair classifier by Algorithm 1: correct the private answers, then debias."""
    trainer = Trainer(task, settings)
    attribute = trainer.task.attribute

    # Line 1: the inputs are the clean rows D_c and the private rows D_p. A row that has only
    # probabilities of the groups, in place of an answer, joins D_p.
    clean = attribute.clean_rows
    private = attribute.private_rows | attribute.estimated_rows
    answers = answers_as_true(trainer.task)  # A_c and A_p, one-hot, with a column per group.
    corrected = answers
    details: dict[str, Any] = {"corruption": None}

    # Line 3: learn to correct the private answers.
    if settings.correction and private.any():
        source = _corruption_source(settings, trainer.task)
        # likelihood[i, m] is the chance of row i's answer if its true group is m. That is one-hot
        # for a clean row, and C[m, answer] for a private one. It starts from the known C.
        likelihood = attribute.membership.row_likelihood()
        if source == "estimated":
            # Line 4: train g on D_p to predict the answers. `g` holds g(X) for every row.
            g = _fit_groups(
                trainer,
                "predicting answers",
                answers,
                [attribute.private_rows],
                trainer.progress(0, 0.15),
            )
            # Lines 5 and 6, equation 7: row m of C is g's mean over the clean rows of group m.
            corruption = estimate_corruption(g[clean], answers[clean])
            likelihood[attribute.private_rows] = (answers @ corruption.T)[attribute.private_rows]
        else:
            # In place of lines 4 to 6, take the C that the randomization's epsilon implies.
            corruption = attribute.channel

        # Lines 7 and 8, equation 8: train g' so that g'(X) predicts the answers on D_c, and
        # Cᵀg'(X) predicts them on D_p. Both losses are -log(g'(X) · likelihood).
        g_prime = _fit_groups(
            trainer, "correcting answers", likelihood, [clean, private], trainer.progress(0.15, 0.3)
        )

        # Line 10: the corrected attribute A_p' is g'(X).
        corrected = g_prime
        if attribute.correction:
            # Beyond the paper: the dataset has probabilities of the groups, such as from names.
            # They know what the features do not, so they are multiplied in by Bayes' rule.
            corrected = np.where(private[:, None], g_prime * likelihood, g_prime) + 1e-9
        corrected = _sharpened(corrected)
        details = {"corruption": source, "corruption_matrix": corruption.round(4).tolist()}

    # Line 11, equation 10: train the classifier against two adversaries, which try to tell the
    # group from its hidden layer. One has weight β on D_c, and the other β · α on D_p, with A_p'.
    adversaries = [
        Adversary(clean, answers, settings.beta),
        Adversary(private, corrected, settings.beta * settings.alpha),
    ]
    classifier = debias(trainer, adversaries, trainer.progress(0.3, 1))

    # Line 12: return the classifier. The baseline is an unconstrained network, for the report.
    return Fit(trainer.scorer(classifier), trainer.baseline(), details)


def _sharpened(chances: Floats) -> Floats:
    """Return each row's chances of the groups, moved towards its likeliest group.

    Rounding them to that group would erase any group that is nobody's likeliest.
    """
    powers = chances**_SHARPENING
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def estimate_corruption(predicted_answers: Floats, true_membership: Floats) -> Floats:
    """Return the estimate of C by equation 7: each true group's mean of the predicted answers.

    The arguments are g(X) and the one-hot A_c. Both have a row for each clean row and a column for
    each group.
    """
    totals = true_membership.T.astype(np.float64) @ predicted_answers
    return np.asarray(totals / true_membership.sum(axis=0)[:, None])


def _corruption_source(settings: FairSPSettings, task: Task) -> str:
    """Return whether C is "estimated" from the rows, or "known" from the randomization's epsilon.

    A request to estimate it is refused if some group has no clean rows.
    """
    attribute = task.attribute
    if not attribute.private_rows.any():
        return "known"
    clean_sizes = attribute.answers_alone().membership.total(
        task.sampling.headcount(attribute.clean_rows)
    )
    if settings.corruption == "estimated" and not clean_sizes.all():
        raise InputError(
            "corruption: 'estimated' needs clean training rows from every group, and "
            f"{attribute.groups[clean_sizes.argmin()]!r} has none. Use 'known', or leave it out."
        )
    if settings.corruption:
        return settings.corruption
    has_enough_clean = round(clean_sizes.min()) >= _MIN_CLEAN_PEOPLE_PER_GROUP
    # The estimated matrix describes single answers. Where people answered with a set of groups, or
    # have probabilities of them, it would waste that further evidence.
    has_single_answers = not (attribute.is_joint or attribute.correction)
    return "estimated" if has_enough_clean and has_single_answers else "known"


def _fit_groups(
    trainer: Trainer, stage: str, likelihood: Floats, parts: list[Bools], progress: Progress
) -> Floats:
    """Train a network on the rows in `parts`, and return its P(group | X) for every training row.

    It maximises the log of Σₘ P(m | X) · likelihood[row, m]. With a one-hot `likelihood`, that is
    ordinary cross-entropy. Each of `parts` is a mask of rows, and adds its mean loss to the total.
    """
    network = trainer.network(likelihood.shape[1])
    rows = np.logical_or.reduce(parts)
    # Dividing by a part's share of the rows turns one mean loss into the sum of the parts' means.
    # The floor keeps a handful of clean rows from outweighing thousands of private answers.
    shares = [max(part.sum() / rows.sum(), _MIN_PART_SHARE) for part in parts]
    row_weights = tensor_of(sum(part / share for part, share in zip(parts, shares, strict=True)))
    row_likelihoods = tensor_of(likelihood)

    def loss(batch: Tensor) -> Tensor:
        group_chances = network(rows_of(trainer.inputs, batch)).softmax(dim=1)
        log_likelihoods = (
            (group_chances * rows_of(row_likelihoods, batch)).sum(dim=1).clamp_min(1e-12).log()
        )
        return log_likelihoods @ rows_of(row_weights, batch) / -len(batch)

    steps = min(trainer.steps, _CORRECTION_STEPS)
    indices = torch.from_numpy(np.flatnonzero(rows))
    trainer.train(stage, network.layers, loss, progress, rows=indices, steps=steps)
    with torch.no_grad():
        return network(trainer.inputs).softmax(dim=1).numpy()
