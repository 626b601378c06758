"""The network parts and the one training loop that FairSP and its paper's other methods share.

Every network has one hidden layer. Its *encoder* maps a row's inputs to a *representation*, and its
*head* maps that to logits. The inputs are the *dense* form of the features: numbers from 0 to 1,
several for each column. A *batch* is a tensor of row indices. A *fairness term* is a part of the
loss that makes the predictions more alike between groups of people.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import logit
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

from core.arrays import Floats
from core.errors import TrainingError
from core.methods.settings import NetworkSettings
from core.methods.task import CompanionScores, Progress, Task, progress_between
from core.model.encoder import Features
from core.model.scorers import NetworkScorer

BATCH = 256
"""The number of rows in a batch. Larger batches give steadier gradients, and slower steps."""
_EPOCHS = 8
"""The default number of passes over the rows, which trades the fit against the training time."""
_MIN_STEPS = 100
"""The fewest batches to train on by default. A few passes over a small table would be too few steps
to converge."""
_MAX_STEPS = 500
"""The most batches to train on by default. It bounds the training time, at the price of using only
128,000 rows of a larger table."""
_MAX_CELLS = 100_000_000
"""The most rows times inputs that are encoded for training. It bounds their memory, at 400 MB."""
_DIVERGED_LOSS = 1e4
"""The size of a batch's loss at which training is taken to have diverged. A healthy cross-entropy
is about 1."""

Loss = Callable[[Tensor], Tensor]
"""A function from a batch's row indices to its loss."""


class Layer:
    """A linear layer, x · weights + bias, whose random start comes from the job's generator.

    The weights start as those of torch's linear layer do. These networks are so small that a step
    is mostly overhead, and with `torch.nn` and `torch.optim` it takes 29% longer.
    """

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        initial_weights = (2 * torch.rand(inputs, outputs, generator=generator) - 1) / inputs**0.5
        self.weights = initial_weights.requires_grad_()
        self.bias = torch.zeros(outputs, requires_grad=True)

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weights)


@dataclass(frozen=True)
class Network:
    """A network with one hidden ReLU layer. Calling it returns each row's logits."""

    encoder: Layer
    head: Layer

    @property
    def layers(self) -> list[Layer]:
        """Return the layers to train, from the input to the output."""
        return [self.encoder, self.head]

    def represent(self, inputs: Tensor) -> Tensor:
        """Return each row's representation: the values of the hidden units."""
        return self.encoder(inputs).relu_()

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.head(self.represent(inputs))


class Trainer:
    """A task's rows as tensors, and the means to train networks on them.

    Attributes:
    - `task` holds the rows that are trained on. They may be a sample of the given task's, and have
      no sampling weights, so arrays that are indexed by a batch must be made from this task.
    - `inputs` are those rows' dense inputs, centred on their means, and `labels` is a column of 0
      or 1.
    - `steps` is the number of batches to train a network on.
    - `cut` is the logit from which a decision is positive.
    - `generator` is the seeded source of the starting weights and of the batches.
    """

    def __init__(self, task: Task, settings: NetworkSettings) -> None:
        self.settings = settings
        self.steps = settings.steps or int(
            np.clip(_EPOCHS * len(task) // BATCH, _MIN_STEPS, _MAX_STEPS)
        )
        self.cut = float(logit(task.threshold(settings)))
        # Rows that no batch would reach are never encoded.
        width = len(task.features.encoder.dense_columns)
        if task.sampling.weights is None:
            max_rows = max(self.steps, _MAX_STEPS) * BATCH
        else:
            max_rows = self.steps * BATCH
        self.task = task.unweighted(min(max_rows, _MAX_CELLS // width))
        dense = torch.from_numpy(self.task.features.dense)
        self._centre = dense.mean(dim=0)
        self.inputs = dense - self._centre
        self.labels = torch.from_numpy(self.task.labels).float()[:, None]
        self.generator = torch.Generator().manual_seed(task.seed)

    def progress(self, start: float, end: float) -> Progress:
        """Return the progress callback for a stage that runs from `start` to `end` of the fit."""
        return progress_between(self.task.progress, start, end)

    def network(self, outputs: int = 1) -> Network:
        """Return a new, untrained network with this many logits for each row."""
        hidden = self.settings.hidden_units
        encoder = Layer(self.inputs.shape[1], hidden, self.generator)
        return Network(encoder, Layer(hidden, outputs, self.generator))

    def label_loss(self, logits: Tensor, batch: Tensor) -> Tensor:
        """Return the mean cross-entropy of a batch's logits against its labels."""
        return functional.binary_cross_entropy_with_logits(logits, rows_of(self.labels, batch))

    def train(
        self,
        stage: str,
        layers: Iterable[Layer],
        loss: Loss,
        progress: Progress,
        *,
        rows: Tensor | None = None,
        steps: int | None = None,
        decay: float = 0,
    ) -> None:
        """Train `layers` in place, by Adam on shuffled batches, at a rate that falls to zero.

        `stage` names the work in progress reports and errors. `rows` holds the indices to draw
        batches from, by default all. `decay` is the weight decay.
        """
        steps = steps or self.steps
        rows = torch.arange(len(self.inputs)) if rows is None else rows
        batch_size = min(BATCH, len(rows))
        parameters = [tensor for layer in layers for tensor in (layer.weights, layer.bias)]
        # Adam's state: running means of each gradient and of its square, and the steps so far.
        means = [torch.zeros_like(tensor) for tensor in parameters]
        squares = [torch.zeros_like(tensor) for tensor in parameters]
        counts = [torch.zeros(()) for _ in parameters]
        batches_left: list[Tensor] = []
        for step in range(steps):
            if not batches_left:
                shuffled = rows[torch.randperm(len(rows), generator=self.generator)]
                batches_left = list(
                    shuffled[: len(rows) // batch_size * batch_size].view(-1, batch_size)
                )
            batch_loss = loss(batches_left.pop())
            if not abs(batch_loss.item()) < _DIVERGED_LOSS:  # Written so that NaN fails too.
                raise TrainingError(
                    f"Training diverged at step {step} of the stage '{stage}'. "
                    "Lower learning_rate, or the weight of the fairness term."
                )
            gradients = list(torch.autograd.grad(batch_loss, parameters))
            with torch.no_grad():
                adam(
                    parameters,
                    gradients,
                    means,
                    squares,
                    [],  # The running maxima, which only AMSGrad uses.
                    counts,
                    lr=self.settings.learning_rate * (1 - step / steps),
                    beta1=0,  # Momentum makes an encoder and its adversary circle each other.
                    beta2=0.99,
                    weight_decay=decay,
                    eps=1e-8,
                    fused=True,
                    amsgrad=False,
                    maximize=False,
                )
            progress(stage, step / steps)

    def plain(self, progress: Progress) -> Network:
        """Train and return a network that predicts the label, with no fairness term."""
        network = self.network()

        def loss(batch: Tensor) -> Tensor:
            return self.label_loss(network(rows_of(self.inputs, batch)), batch)

        self.train("training with no fairness term", network.layers, loss, progress)
        return network

    def baseline(self) -> "Baseline | None":
        """Train and return a network with no fairness term, if the report needs one to compare."""
        if not self.task.wants_companions:
            return None
        return Baseline(self, self.plain(self.progress(1, 1)))

    def predict(self, model: Callable[[Tensor], Tensor], features: Features) -> Floats:
        """Return a model's outputs for any rows, whose inputs are centred as in training."""

        @torch.no_grad()
        def predict_chunk(dense: Floats) -> Floats:
            return model(torch.from_numpy(dense).sub_(self._centre)).numpy()

        return features.map_dense(predict_chunk)

    def scorer(self, network: Network) -> NetworkScorer:
        """Return a trained label network as plain arrays, for export to the model's file.

        The centring of the inputs and the cut are folded into the biases. So the scorer takes
        uncentred inputs, and its decision is positive from zero up.
        """
        hidden_weights, hidden_bias, head_weights, head_bias = (
            tensor.detach().double().numpy()
            for layer in network.layers
            for tensor in (layer.weights, layer.bias)
        )
        uncentred_bias = hidden_bias - self._centre.double().numpy() @ hidden_weights
        return NetworkScorer(
            hidden_weights, uncentred_bias, head_weights[:, 0], float(head_bias[0]) - self.cut
        )


@dataclass(frozen=True)
class Baseline:
    """A network with no fairness term, which the report compares the fair one with."""

    trainer: Trainer
    network: Network

    def score(self, features: Features) -> CompanionScores:
        """Return each row's margin: its logit less the cut, so positive decisions start at zero."""
        return CompanionScores(
            self.trainer.predict(self.network, features)[:, 0] - self.trainer.cut
        )


def rows_of(tensor: Tensor, batch: Tensor) -> Tensor:
    """Return the tensor's rows at the batch's indices."""
    return tensor.index_select(0, batch)


def tensor_of(array: Any) -> Tensor:
    """Return an array as a contiguous single-precision tensor."""
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32))
