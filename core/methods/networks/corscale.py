"""CorScale: Lamy and others (2019), "Noise-tolerant fair classification".

A *group* is one value of a sensitive attribute, such as sex. A person's *answer* is the group that
they reported, with random noise added for privacy. The noise shrinks the gap between the *answered*
groups' rates of positive decisions by a known factor. So the limit on the true gap is multiplied by
that factor, to give a *tolerance*. An ordinary constrained learner that keeps the answered gap
within the tolerance keeps the true gap within the limit. Here that learner is a small network, with
a Lagrange multiplier for each ordered pair of answered groups.

A *condition* is a set of rows in which the rates should match, such as those with a positive label.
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
"""How far a multiplier moves in one step, for each unit by which its gap exceeds the tolerance. A
higher rate enforces the limit sooner, and follows more of each batch's noise."""
_MAX_MULTIPLIER = 5.0
"""The cap on a Lagrange multiplier. It keeps a limit that cannot be met from drowning out the
label's loss."""
_SHARPNESS = 3.0
"""The slope of a smoothed decision, sigmoid(sharpness · (logit - cut)), which gives the rates a
gradient. A steeper one is nearer the real decision, and leaves fewer rows with a gradient."""


def tolerance_scales(channel: Floats, answered_shares: Floats) -> Floats:
    """Return, for each pair of answered groups, the largest gap that a true gap of 1 can give.

    `channel[a, r]` is the chance that a member of group a answers r. For two groups the result is
    (1 - 2p) · s(1 - s) / (s̃(1 - s̃)), where p is the chance of a wrong answer, and s and s̃ are a
    group's true and answered shares. Every row is taken to be noisy, as in the paper.
    """
    true_shares = np.maximum(np.linalg.solve(channel.T, answered_shares), 0.01)
    # origins[a, r] is the share of the people who answered r whose true group is a.
    origins = true_shares[:, None] * channel
    origins /= origins.sum(axis=0)
    return np.asarray(np.abs(origins[:, :, None] - origins[:, None, :]).sum(axis=0) / 2)


def fit_corscale(task: Task, settings: CorScaleSettings) -> Fit:
    """Train a network whose gaps between answered groups keep to the scaled-down `max_gap`."""
    trainer = Trainer(task, settings)
    task = trainer.task
    limit = DEFAULT_MAX_GAP if settings.max_gap is None else settings.max_gap
    # members[row, condition, group] is 1 if the row is in the condition and answered that group.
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
    both_present = (sizes[:, :, None] > 0) & (sizes[:, None, :] > 0)
    # One tolerance for each condition and ordered pair of groups. It is 1, which is no limit at
    # all, if either group is empty.
    tolerances = tensor_of(np.where(both_present, limit * scales, 1))
    membership = tensor_of(members)
    shares = tensor_of(np.maximum(sizes, 1) / len(task))
    in_condition = membership.sum(dim=2)
    multipliers = torch.zeros_like(tolerances)
    network = trainer.network()

    def loss(batch: Tensor) -> Tensor:
        """Return a batch's Lagrangian, after moving the multipliers one step."""
        logits = network(rows_of(trainer.inputs, batch))
        decisions = ((logits - trainer.cut) * _SHARPNESS).sigmoid()
        # Rates are taken about each condition's mean, which removes most of a batch's noise.
        batch_in_condition = rows_of(in_condition, batch)
        centred = decisions - (decisions * batch_in_condition).sum(dim=0) / batch_in_condition.sum(
            dim=0
        ).clamp_min(1)
        rates = (centred[:, :, None] * rows_of(membership, batch)).mean(dim=0) / shares
        excess = rates[:, :, None] - rates[:, None, :] - tolerances
        # Dual ascent: a multiplier grows while its pair is past the tolerance, or else shrinks.
        multipliers.add_(_DUAL_RATE * excess.detach()).clamp_(0, _MAX_MULTIPLIER)
        return trainer.label_loss(logits, batch) + (multipliers * excess).sum()

    trainer.train("constrained training", network.layers, loss, task.progress)
    details = {"tolerance_scale": float(scales[scales > 0].min(initial=1))}
    return Fit(trainer.scorer(network), trainer.baseline(), details)
