"""CorScale: Lamy and others (2019), "Noise-tolerant fair classification".

Noise shrinks the gap between answered groups by a known factor. So an ordinary constrained learner,
held to a tolerance shrunk by that factor, holds the true gap. Here that learner is the shared
network, with a Lagrange multiplier for each ordered pair of answered groups.
"""

import numpy as np
import torch
from torch import Tensor

from core.arrays import Floats
from core.methods.networks.adversarial import answers_as_true
from core.methods.networks.network import Trainer, rows_of, tensor_of
from core.methods.settings import DEFAULT_MAX_GAP, CorScaleSettings
from core.methods.task import Fit, Task

_DUAL_RATE = 0.3
_LARGEST_MULTIPLIER = 5.0
_SHARPNESS = 3.0
"""Decisions are smoothed into sigmoid(sharpness · margin), so that the rates have a gradient."""


def tolerance_scales(channel: Floats, answered_shares: Floats) -> Floats:
    """By pair of answered groups: the largest gap between them that a true gap of 1 can give.

    For two groups that is (1 - 2p) · s(1 - s) / (s̃(1 - s̃)), with s and s̃ the true and answered
    shares. Every row is taken to be noisy, as in the paper.
    """
    shares = np.maximum(np.linalg.solve(channel.T, answered_shares), 0.01)
    origins = shares[:, None] * channel
    origins /= origins.sum(axis=0)
    return np.asarray(np.abs(origins[:, :, None] - origins[:, None, :]).sum(axis=0) / 2)


def fit_corscale(task: Task, settings: CorScaleSettings) -> Fit:
    trainer = Trainer(task, settings)
    task = trainer.task
    limit = DEFAULT_MAX_GAP if settings.max_gap is None else settings.max_gap
    members = np.stack(
        [
            answers_as_true(task) * np.isin(task.labels, labels)[:, None]
            for labels in task.conditions(settings.constraint)
        ],
        axis=1,
    )
    sizes = members.sum(axis=0)
    channel = task.attribute.channel
    scales = np.array([tolerance_scales(channel, size / max(size.sum(), 1)) for size in sizes])
    present = (sizes[:, :, None] > 0) & (sizes[:, None, :] > 0)
    tolerances, membership = tensor_of(np.where(present, limit * scales, 1)), tensor_of(members)
    shares = tensor_of(np.maximum(sizes, 1) / len(task))
    rows = membership.sum(dim=2)
    multipliers = torch.zeros_like(tolerances)
    network = trainer.network()

    def loss(batch: Tensor) -> Tensor:
        logits = network(rows_of(trainer.inputs, batch))
        decisions = ((logits - trainer.cut) * _SHARPNESS).sigmoid()
        # Rates are taken about each condition's mean, which removes most of a batch's noise.
        concerned = rows_of(rows, batch)
        centred = decisions - (decisions * concerned).sum(dim=0) / concerned.sum(dim=0).clamp_min(1)
        rates = (centred[:, :, None] * rows_of(membership, batch)).mean(dim=0) / shares
        excess = rates[:, :, None] - rates[:, None, :] - tolerances
        multipliers.add_(_DUAL_RATE * excess.detach()).clamp_(0, _LARGEST_MULTIPLIER)
        return trainer.label_loss(logits, batch) + (multipliers * excess).sum()

    trainer.train("constrained training", network.layers, loss, task.progress)
    details = {"tolerance_scale": float(scales[scales > 0].min(initial=1))}
    return Fit(trainer.scorer(network), trainer.baseline(), details)
