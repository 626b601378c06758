"""Train a label network against adversaries that read the attribute from its representation."""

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
    rows: Bools
    membership: Floats
    """By row and group: what the adversary should predict."""
    weight: float


def answers_as_true(task: Task) -> Floats:
    attribute = task.attribute
    return np.eye(len(attribute.groups) + 1, dtype=np.float32)[attribute.answered_group, :-1]


def debias(trainer: Trainer, adversaries: list[Adversary], progress: Progress) -> Network:
    """Equation 10. Each adversary predicts as well as it can, and the encoder works against it."""
    # An adversary has one linear head for each set of rows in which the rates should match.
    task = trainer.task
    conditions = [np.isin(task.labels, own) for own in task.conditions(trainer.settings.constraint)]
    heads = [(adversary, adversary.rows & rows) for adversary in adversaries for rows in conditions]
    weighted = [a.weight / len(conditions) * _balanced(a.membership, rows) for a, rows in heads]
    targets = tensor_of(np.stack(weighted, axis=1))
    _, count, groups = targets.shape
    network = trainer.network()
    predictor = Layer(trainer.settings.hidden_units, count * groups, trainer.generator)

    def loss(batch: Tensor) -> Tensor:
        representation = network.represent(rows_of(trainer.inputs, batch))
        opposed = representation.view_as(representation)
        opposed.register_hook(Tensor.neg)  # Gradient reversal.
        # Rows go last: torch's softmax is slow along a short last axis.
        guesses = predictor(opposed).T.reshape(count, groups, -1).log_softmax(dim=1)
        hits = (guesses * rows_of(targets, batch).permute(1, 2, 0)).sum() / len(batch)
        return trainer.label_loss(network.head(representation), batch) - hits

    trainer.train("adversarial training", [*network.layers, predictor], loss, progress)
    return network


def _balanced(membership: Floats, rows: Bools) -> Floats:
    """Row weights under which every group counts equally.

    A group too rare to appear in most batches counts for less: its few rows would jolt the network.
    """
    members = membership * rows[:, None]
    sizes = np.maximum(members.mean(axis=0), 1 / BATCH)
    return np.asarray(members / sizes / members.shape[1])


def fit_plain(task: Task, settings: PlainSettings) -> Fit:
    trainer = Trainer(task, settings)
    return Fit(trainer.scorer(trainer.plain(task.progress)))


def fit_one_adversary(task: Task, settings: AdversarialSettings) -> Fit:
    if settings.method != "clean_private":
        own = (
            task.attribute.clean_rows if settings.method == "clean" else task.attribute.private_rows
        )
        if len(np.unique(task.labels[own])) < 2:
            raise InputError(
                f"method: {settings.method} trains on the {settings.method} rows alone, and needs "
                f"both labels among them. There are {int(own.sum())} such training rows."
            )
        task = task.take(np.flatnonzero(own))
    trainer = Trainer(task, settings)
    task = trainer.task
    adversary = Adversary(task.attribute.known, answers_as_true(task), settings.beta)
    return Fit(trainer.scorer(debias(trainer, [adversary], task.progress)), trainer.baseline())
