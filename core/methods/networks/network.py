"""The network parts and the one training loop that FairSP and its baselines share."""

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
from core.methods.task import CompanionScores, Progress, Task, part
from core.model.encoder import Features
from core.model.scorers import NetworkScorer

BATCH = 256
EPOCHS = 8
FEWEST_STEPS, MOST_STEPS = 100, 500
_MOST_CELLS = 100_000_000
_DIVERGED_LOSS = 1e4

Loss = Callable[[Tensor], Tensor]
"""From a batch's row numbers to its loss."""


class Layer:
    """x · weights + bias, started as torch's own linear layer is, from a job's generator.

    These networks are so small that a step is mostly overhead. With `torch.nn` and `torch.optim`
    it takes 29% longer.
    """

    def __init__(self, inputs: int, outputs: int, generator: torch.Generator) -> None:
        start = (2 * torch.rand(inputs, outputs, generator=generator) - 1) / inputs**0.5
        self.weights = start.requires_grad_()
        self.bias = torch.zeros(outputs, requires_grad=True)

    def __call__(self, inputs: Tensor) -> Tensor:
        return torch.addmm(self.bias, inputs, self.weights)


@dataclass(frozen=True)
class Network:
    encoder: Layer
    head: Layer

    @property
    def layers(self) -> list[Layer]:
        return [self.encoder, self.head]

    def represent(self, inputs: Tensor) -> Tensor:
        return self.encoder(inputs).relu_()

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.head(self.represent(inputs))


class Trainer:
    """A task's rows as tensors, and the means to train networks on them."""

    def __init__(self, task: Task, settings: NetworkSettings) -> None:
        self.settings = settings
        self.steps = settings.steps or int(
            np.clip(EPOCHS * len(task) // BATCH, FEWEST_STEPS, MOST_STEPS)
        )
        self.cut = float(logit(task.threshold(settings)))
        # Rows that no batch would reach are never encoded.
        width = len(task.features.encoder.dense_columns)
        reached = max(self.steps, MOST_STEPS if task.sampling.weights is None else 0) * BATCH
        self.task = task.unweighted(min(reached, _MOST_CELLS // width))
        dense = torch.from_numpy(self.task.features.dense)
        self._centre = dense.mean(dim=0)
        self.inputs = dense - self._centre
        self.labels = torch.from_numpy(self.task.labels).float()[:, None]
        self.generator = torch.Generator().manual_seed(task.seed)

    def progress(self, start: float, end: float) -> Progress:
        return part(self.task.progress, start, end)

    def network(self, outputs: int = 1) -> Network:
        hidden = self.settings.hidden_units
        encoder = Layer(self.inputs.shape[1], hidden, self.generator)
        return Network(encoder, Layer(hidden, outputs, self.generator))

    def label_loss(self, logits: Tensor, batch: Tensor) -> Tensor:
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
        """Adam on shuffled batches of `rows`, at a rate that falls to zero."""
        steps = steps or self.steps
        rows = torch.arange(len(self.inputs)) if rows is None else rows
        size = min(BATCH, len(rows))
        tensors = [tensor for layer in layers for tensor in (layer.weights, layer.bias)]
        means, squares = ([torch.zeros_like(tensor) for tensor in tensors] for _ in range(2))
        counts = [torch.zeros(()) for _ in tensors]
        waiting: list[Tensor] = []
        for step in range(steps):
            if not waiting:
                shuffled = rows[torch.randperm(len(rows), generator=self.generator)]
                waiting = list(shuffled[: len(rows) // size * size].view(-1, size))
            value = loss(waiting.pop())
            if not abs(value.item()) < _DIVERGED_LOSS:
                raise TrainingError(
                    f"Training diverged at step {step} of the stage '{stage}'. "
                    "Lower learning_rate, or the weight of the fairness term."
                )
            gradients = list(torch.autograd.grad(value, tensors))
            with torch.no_grad():
                adam(
                    *(tensors, gradients, means, squares, [], counts),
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
        """The network with no fairness term."""
        network = self.network()

        def loss(batch: Tensor) -> Tensor:
            return self.label_loss(network(rows_of(self.inputs, batch)), batch)

        self.train("training with no fairness term", network.layers, loss, progress)
        return network

    def baseline(self) -> "Baseline | None":
        if not self.task.wants_companions:
            return None
        return Baseline(self, self.plain(self.progress(1, 1)))

    def predict(self, model: Callable[[Tensor], Tensor], features: Features) -> Floats:
        @torch.no_grad()
        def of_rows(dense: Floats) -> Floats:
            return model(torch.from_numpy(dense).sub_(self._centre)).numpy()

        return features.map_dense(of_rows)

    def scorer(self, network: Network) -> NetworkScorer:
        hidden, bias, head, head_bias = (
            tensor.detach().double().numpy()
            for layer in network.layers
            for tensor in (layer.weights, layer.bias)
        )
        uncentred = bias - self._centre.double().numpy() @ hidden
        return NetworkScorer(hidden, uncentred, head[:, 0], float(head_bias[0]) - self.cut)


@dataclass(frozen=True)
class Baseline:
    trainer: Trainer
    network: Network

    def score(self, features: Features) -> CompanionScores:
        return CompanionScores(
            self.trainer.predict(self.network, features)[:, 0] - self.trainer.cut
        )


def rows_of(tensor: Tensor, batch: Tensor) -> Tensor:
    return tensor.index_select(0, batch)


def tensor_of(array: Any) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array, dtype=np.float32))
