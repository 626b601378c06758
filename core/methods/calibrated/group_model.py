"""The group model π(group | x, y): a person's chance of each group, given features and label.

A *group* is one value of a sensitive attribute, such as sex, and a person's *answer* is the group
that they reported. A *private* row's answer had random noise added, for privacy. A *clean* row's
answer was *disclosed*: it is the truth.

The true group is often unknown, so the model maximises the likelihood of the answers: the sum, over
the groups, of π times the chance that a member of the group would give the row's answer.

It is cross-fitted: the rows are dealt into folds, and each fold has a network that never sees it.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.arrays import Floats, Ints
from core.methods.networks.network import Layer, Trainer, rows_of, tensor_of
from core.methods.settings import NetworkSettings
from core.methods.task import Progress, Task
from core.model.encoder import Features

_HIDDEN_UNITS = 16
"""The width of each network's hidden layer. The answers are noisy, so a small, smooth model does
better than trees or a wider network."""
_PRIOR_PRECISION = 7.0
"""The precision of a normal prior on the weights, which is a standard deviation of 0.38. It is
applied as a weight decay of this over the number of people, so it fades as the data grows."""
_MAX_DECAY = 0.005
"""The largest weight decay. It keeps a tiny table's network from being pulled to zero."""
_ROWS_PER_STEP = 120
"""The table's rows for each training step. With batches of 256, that makes about two passes."""
_MIN_STEPS = 200
"""The fewest training steps. A small table needs more than two passes to converge."""
_MAX_STEPS = 600
"""The most training steps for two groups, which saves time on a large table."""
_LABEL_WEIGHT = 0.1
"""The weight in the loss of a side task, predicting the label. That keeps the hidden units alive
where the answers say almost nothing, and points them at the features that matter to the
decision."""


class GroupModel:
    """The trained model of π, with one small network for each fold.

    The networks share tensors and train side by side, which costs little more than training one.
    """

    def __init__(self, task: Task, fold_of_row: Ints, progress: Progress) -> None:
        """Train the networks. `fold_of_row` is indexed by row of the whole table, not the task."""
        self._fold_of_row = fold_of_row
        self._folds = int(fold_of_row.max()) + 1
        self._groups = len(task.attribute.groups)
        # More than two groups get twice the steps, since the small ones among them are learnt last.
        steps = min(len(task) // _ROWS_PER_STEP, _MAX_STEPS) * min(self._groups - 1, 2)
        steps = max(steps, _MIN_STEPS)
        self._trainer = trainer = Trainer(task, NetworkSettings(method="calibrated", steps=steps))
        task = trainer.task
        self._hidden = Layer(
            trainer.inputs.shape[1], self._folds * _HIDDEN_UNITS, trainer.generator
        )
        self._heads = Layer(_HIDDEN_UNITS, self._folds * (1 + 2 * self._groups), trainer.generator)
        membership_weights = task.attribute.membership.row_weights()
        # Adding these to the logits starts each group at its share of the people.
        self._log_sizes = tensor_of(np.log(np.maximum(membership_weights.sum(axis=0), 1)))[:, None]
        likelihood = tensor_of(_likelihood(task, membership_weights))
        # A column for each fold, with 1 in the rows that its network trains on.
        trains_on = tensor_of(fold_of_row[task.features.rows, None] != np.arange(self._folds))

        def loss(batch: Tensor) -> Tensor:
            """Return the batch's negative log-likelihood, summed over the folds' networks."""
            label_signs = 2 * rows_of(trainer.labels, batch).T - 1
            label_logits, group_logits, label_effects = self._logits(rows_of(trainer.inputs, batch))
            group_chances = torch.addcmul(
                group_logits, label_effects, label_signs, value=0.5
            ).softmax(dim=1)
            log_likelihoods = (
                (group_chances * rows_of(likelihood, batch).T).sum(dim=1).clamp_min(1e-12).log()
            )
            log_likelihoods = log_likelihoods + _LABEL_WEIGHT * functional.logsigmoid(
                label_logits[:, 0] * label_signs
            )
            return (log_likelihoods * rows_of(trains_on, batch).T).sum() / -len(batch)

        layers = [self._hidden, self._heads]
        decay = min(_PRIOR_PRECISION / task.sampling.count_people(), _MAX_DECAY)
        trainer.train("learning the attribute", layers, loss, progress, decay=decay)

    def _logits(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the label's logit, the groups' logits, and the label's effect on the groups'.

        Each has three axes: the folds, the outputs (one for the label, or one per group), and the
        rows. A positive label adds half of the effect, and a negative one subtracts half.
        """
        hidden = self._hidden(inputs).relu_().T.reshape(self._folds, _HIDDEN_UNITS, -1)
        weights = self._heads.weights.T.reshape(self._folds, -1, _HIDDEN_UNITS)
        logits = torch.baddbmm(self._heads.bias.view(self._folds, -1, 1), weights, hidden)
        label_logits, group_logits, label_effects = logits.split(
            [1, self._groups, self._groups], dim=1
        )
        return label_logits, group_logits + self._log_sizes, label_effects

    def _chances(self, inputs: Tensor) -> Tensor:
        """Return π from every fold's network, with axes for the row, fold, label and group."""
        _, group_logits, label_effects = self._logits(inputs)
        logits_by_label = torch.stack(
            [group_logits - label_effects / 2, group_logits + label_effects / 2], dim=1
        )
        return logits_by_label.softmax(dim=2).permute(3, 0, 1, 2)

    def mean(self, features: Features) -> Floats:
        """Return π as the mean of the folds' networks, with axes for the row, label and group."""
        return self._trainer.predict(lambda inputs: self._chances(inputs).mean(dim=1), features)

    def out_of_fold(self, features: Features) -> Floats:
        """Return π from the network that did not train on each row, in the same shape as `mean`."""
        chances = self._trainer.predict(self._chances, features)
        return chances[np.arange(len(features)), self._fold_of_row[features.rows]]


def _likelihood(task: Task, membership_weights: Floats) -> Floats:
    """Return the chance of each row's answer if it belonged to each group, with a column per group.

    Where people chose whether to disclose, that choice is evidence too: a group that seldom
    discloses is likelier among those who did not. So private rows are multiplied by each group's
    chance of *withholding* (not disclosing). That is estimated for each label, after adding one
    imagined person who withheld, so that it is never zero. The sum of `membership_weights` over any
    rows is an unbiased estimate of each group's number among them.
    """
    attribute = task.attribute
    likelihood = attribute.membership.row_likelihood()
    if attribute.random_disclosure or attribute.correction:
        return likelihood
    for label in (0, 1):
        private = attribute.private_rows & (task.labels == label)
        disclosed = membership_weights[attribute.clean_rows & (task.labels == label)].sum(axis=0)
        # Noise can put the estimated number who withheld below zero. Its error is then the floor.
        error = np.sqrt((membership_weights[private] ** 2).sum(axis=0))
        withheld = np.maximum(membership_weights[private].sum(axis=0), error)
        likelihood[private] *= (withheld + 1) / (withheld + disclosed + 1)
    return likelihood
