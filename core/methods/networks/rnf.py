"""RNF: Du and others (2021), "Fairness via Representation Neutralization"."""

import numpy as np
import torch
from torch import Tensor

from core.arrays import Ints
from core.methods.networks.network import Baseline, Layer, Network, Trainer, rows_of
from core.methods.settings import RnfSettings
from core.methods.task import Fit, Task

_MIXES = torch.tensor([0.6, 0.7, 0.8, 0.9])[:, None, None]


def draw_partners(labels: Ints, groups: Ints, generator: np.random.Generator) -> Ints:
    """For each row, one with the same label and another answered group. Itself if there is none."""
    partners = np.arange(len(labels))
    for label in (0, 1):
        alike = (labels == label) & (groups >= 0)
        for group in np.unique(groups[alike]):
            own, others = alike & (groups == group), np.flatnonzero(alike & (groups != group))
            if len(others):
                partners[own] = generator.choice(others, int(own.sum()))
    return partners


def fit_rnf(task: Task, settings: RnfSettings) -> Fit:
    trainer = Trainer(task, settings)
    task = trainer.task
    teacher = trainer.plain(trainer.progress(0, 0.5))
    with torch.no_grad():
        representations = teacher.represent(trainer.inputs)
        softened = (teacher.head(representations) / settings.temperature).sigmoid()
    generator = np.random.default_rng(task.seed)
    partners = torch.from_numpy(
        draw_partners(task.labels, task.attribute.answered_group, generator)
    )
    head = Layer(settings.hidden_units, 1, trainer.generator)

    def loss(batch: Tensor) -> Tensor:
        others = rows_of(partners, batch)
        # The head is linear, so mixing its logits is the same as mixing the representations.
        own, other = head(rows_of(representations, batch)), head(rows_of(representations, others))
        midpoint = ((own + other) / 2).sigmoid()
        wanted = (rows_of(softened, batch) + rows_of(softened, others)) / 2
        change = (torch.lerp(other, own, _MIXES).sigmoid() - midpoint).abs().sum(dim=0)
        return ((midpoint - wanted).square() + settings.alpha * change).mean()

    trainer.train("neutralizing", [head], loss, trainer.progress(0.5, 1))
    with torch.no_grad():  # Undo the temperature, so that `threshold` keeps its meaning.
        head.weights *= settings.temperature
        head.bias *= settings.temperature
    return Fit(trainer.scorer(Network(teacher.encoder, head)), Baseline(trainer, teacher))
