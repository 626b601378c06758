"""π(group | x, y), cross-fitted by maximum likelihood with each row's own channel."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from core.arrays import Floats, Ints
from core.methods.networks.network import Layer, Trainer, rows_of, tensor_of
from core.methods.settings import NetworkSettings
from core.methods.task import Progress, Task
from core.model.encoder import Features

_HIDDEN = 16
"""The answers are noisy, so a small, smooth model does better than trees or a wider network."""
_PRIOR_PRECISION, _MOST_DECAY = 7.0, 0.005
"""Weight decay is a normal prior on the weights, here with a deviation of 0.38, so it fades as
1 / people. The cap keeps a tiny table's network from being pulled to zero."""
_ROWS_A_STEP, _FEWEST_STEPS, _MOST_STEPS = 120, 200, 600
"""Two passes over a middling table. A small one gets more, and a large one fewer. More than two
groups get twice as many, since the small ones among them are learnt last."""
_LABEL_WEIGHT = 0.1
"""The networks also predict the label a little. That keeps their units alive where the answers say
almost nothing, and points them at the features that matter to the decision."""


class GroupModel:
    """One small network per fold. They train side by side, which costs little more than one."""

    def __init__(self, task: Task, fold_of_row: Ints, progress: Progress) -> None:
        """`fold_of_row` covers the whole table."""
        self._fold_of_row = fold_of_row
        self._folds, self._groups = int(fold_of_row.max()) + 1, len(task.attribute.groups)
        steps = min(len(task) // _ROWS_A_STEP, _MOST_STEPS) * min(self._groups - 1, 2)
        steps = max(steps, _FEWEST_STEPS)
        self._trainer = trainer = Trainer(task, NetworkSettings(method="calibrated", steps=steps))
        task = trainer.task
        self._hidden = Layer(trainer.inputs.shape[1], self._folds * _HIDDEN, trainer.generator)
        self._heads = Layer(_HIDDEN, self._folds * (1 + 2 * self._groups), trainer.generator)
        weights = task.attribute.membership.row_weights()
        self._log_sizes = tensor_of(np.log(np.maximum(weights.sum(axis=0), 1)))[:, None]
        chances = tensor_of(_likelihood(task, weights))
        seen = tensor_of(fold_of_row[task.features.rows, None] != np.arange(self._folds))

        def loss(batch: Tensor) -> Tensor:
            sign = 2 * rows_of(trainer.labels, batch).T - 1
            label, shared, by_label = self._logits(rows_of(trainer.inputs, batch))
            groups = torch.addcmul(shared, by_label, sign, value=0.5).softmax(dim=1)
            fit = (groups * rows_of(chances, batch).T).sum(dim=1).clamp_min(1e-12).log()
            fit = fit + _LABEL_WEIGHT * functional.logsigmoid(label[:, 0] * sign)
            return (fit * rows_of(seen, batch).T).sum() / -len(batch)

        layers = [self._hidden, self._heads]
        decay = min(_PRIOR_PRECISION / task.sampling.count_people(), _MOST_DECAY)
        trainer.train("learning the attribute", layers, loss, progress, decay=decay)

    def _logits(self, inputs: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The label's, the groups', and what the label adds to those. By fold, output and row."""
        hidden = self._hidden(inputs).relu_().T.reshape(self._folds, _HIDDEN, -1)
        weights = self._heads.weights.T.reshape(self._folds, -1, _HIDDEN)
        logits = torch.baddbmm(self._heads.bias.view(self._folds, -1, 1), weights, hidden)
        label, shared, by_label = logits.split([1, self._groups, self._groups], dim=1)
        return label, shared + self._log_sizes, by_label

    def _chances(self, inputs: Tensor) -> Tensor:
        """By row, fold, label and group."""
        _, shared, by_label = self._logits(inputs)
        both = torch.stack([shared - by_label / 2, shared + by_label / 2], dim=1)
        return both.softmax(dim=2).permute(3, 0, 1, 2)

    def mean(self, features: Features) -> Floats:
        """By row, label and group."""
        return self._trainer.predict(lambda inputs: self._chances(inputs).mean(dim=1), features)

    def out_of_fold(self, features: Features) -> Floats:
        chances = self._trainer.predict(self._chances, features)
        return chances[np.arange(len(features)), self._fold_of_row[features.rows]]


def _likelihood(task: Task, weights: Floats) -> Floats:
    """By row and group: the chance of the row's answers, and of its choice not to disclose.

    Where people chose, a group that seldom discloses is likelier among those who did not. Each
    group's chance of withholding is estimated by label, with one imagined person who withheld.
    """
    attribute = task.attribute
    likelihood = attribute.membership.row_likelihood()
    if attribute.random_disclosure or attribute.correction:
        return likelihood
    for label in (0, 1):
        private = attribute.private_rows & (task.labels == label)
        disclosed = weights[attribute.clean_rows & (task.labels == label)].sum(axis=0)
        # Noise can put the estimated number who withheld below zero. Its error is then the floor.
        error = np.sqrt((weights[private] ** 2).sum(axis=0))
        withheld = np.maximum(weights[private].sum(axis=0), error)
        likelihood[private] *= (withheld + 1) / (withheld + disclosed + 1)
    return likelihood
