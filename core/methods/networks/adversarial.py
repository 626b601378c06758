"""Adversarial debiasing: train a network whose hidden layer does not reveal a row's group.

A *group* is one value of a sensitive attribute, such as sex. The network's encoder h maps a row to
a *representation*, from which its head predicts the label. An *adversary* is a linear model that
tries to tell the row's group from the same representation. The encoder learns to defeat it, which
makes the predictions more alike across the groups.

A row's *answer* is the group that it reported. It is *clean* if it is the truth, and *private* if
random noise was added to it for privacy. The file also has the simplest methods that the FairSP
paper (Chen and others, 2023) compares itself with.
"""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from core.arrays import Bools, Floats
from core.errors import InputError
from core.methods.networks.network import BATCH, Layer, Network, Trainer, rows_of, tensor_of
from core.methods.settings import AdversarialSettings, PlainSettings
from core.methods.task import Fit, Progress, Task


@dataclass(frozen=True)
class Adversary:
    """What one adversary is trained on, and how much it counts."""

    rows: Bools
    """Whether the adversary sees each training row."""
    membership: Floats
    """What it should predict: each row's chance of each group, with a column per group."""
    weight: float
    """What its log-likelihood is multiplied by in the loss."""


def answers_as_true(task: Task) -> Floats:
    """Return each row's answer one-hot, with a column per group. No answer gives all zeros."""
    attribute = task.attribute
    # "No answer" is -1, which picks the extra last row. Its 1 is in the column that is dropped.
    return np.eye(len(attribute.groups) + 1, dtype=np.float32)[attribute.answered_group, :-1]


def debias(trainer: Trainer, adversaries: list[Adversary], progress: Progress) -> Network:
    """Train and return a label network against the adversaries (the FairSP paper's equation 10).

    Each adversary maximises its log-likelihood of the groups: L_c for the clean rows, and L_p' for
    the corrected private rows. The head minimises the label's cross-entropy L_Y. The encoder
    minimises L_Y plus the adversaries' weighted log-likelihoods. The paper prints a minus sign
    there, but with L_c as its equation 4 defines it, only a plus makes the encoder work against
    them.
    """
    # A condition is a set of rows in which the groups' rates should match, such as those with a
    # positive label. Each adversary has one linear head for each condition.
    task = trainer.task
    conditions = [
        np.isin(task.labels, labels) for labels in task.conditions(trainer.settings.constraint)
    ]
    targets_by_head = [
        adversary.weight / len(conditions) * _balanced(adversary.membership, adversary.rows & rows)
        for adversary in adversaries
        for rows in conditions
    ]
    targets = tensor_of(np.stack(targets_by_head, axis=1))
    _, heads, groups = targets.shape
    network = trainer.network()
    adversary_heads = Layer(trainer.settings.hidden_units, heads * groups, trainer.generator)

    def loss(batch: Tensor) -> Tensor:
        representation = network.represent(rows_of(trainer.inputs, batch))
        # Gradient reversal: the adversaries read the same values, but the gradient that flows back
        # from them is negated. So one step improves their guesses, and makes the encoder foil them.
        opposed = representation.view_as(representation)
        opposed.register_hook(Tensor.neg)
        # Rows go last: torch's softmax is slow along a short last axis.
        log_chances = adversary_heads(opposed).T.reshape(heads, groups, -1).log_softmax(dim=1)
        # The targets carry the weights, so for FairSP this is β · (L_c + α · L_p').
        log_likelihood = (log_chances * rows_of(targets, batch).permute(1, 2, 0)).sum() / len(batch)
        return trainer.label_loss(network.head(representation), batch) - log_likelihood

    trainer.train("adversarial training", [*network.layers, adversary_heads], loss, progress)
    return network


def _balanced(membership: Floats, rows: Bools) -> Floats:
    """Return a weight for each row and group, under which every group counts equally in `rows`.

    The other rows get zeros. A group too rare to appear in most batches counts for less, because
    its few rows would jolt the network.
    """
    members = membership * rows[:, None]
    shares = np.maximum(members.mean(axis=0), 1 / BATCH)
    return np.asarray(members / shares / members.shape[1])


def fit_plain(task: Task, settings: PlainSettings) -> Fit:
    """Train a network with no fairness term, for the methods `vanilla` and `remove_s`."""
    trainer = Trainer(task, settings)
    return Fit(trainer.scorer(trainer.plain(task.progress)))


def fit_one_adversary(task: Task, settings: AdversarialSettings) -> Fit:
    """Train against one adversary that takes the answers as true.

    The methods `clean` and `private` use only that kind of row, and `clean_private` uses all rows.
    """
    if settings.method != "clean_private":
        if settings.method == "clean":
            used_rows = task.attribute.clean_rows
        else:
            used_rows = task.attribute.private_rows
        if len(np.unique(task.labels[used_rows])) < 2:
            raise InputError(
                f"method: {settings.method} trains on the {settings.method} rows alone, and needs "
                f"both labels among them. There are {int(used_rows.sum())} such training rows."
            )
        task = task.take(np.flatnonzero(used_rows))
    trainer = Trainer(task, settings)
    task = trainer.task
    adversary = Adversary(task.attribute.known, answers_as_true(task), settings.beta)
    return Fit(trainer.scorer(debias(trainer, [adversary], task.progress)), trainer.baseline())
