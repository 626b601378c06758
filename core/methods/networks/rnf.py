"""RNF: Du and others (2021), "Fairness via Representation Neutralization".

An ordinary network, the *teacher*, is trained first. Its hidden layer gives each row a
*representation*, and is then frozen. Each row gets a *partner* with the same label from another
group. A new last layer, the *head*, is trained on the midpoints of partners' representations, where
the group has been averaged out. A *group* is one value of a sensitive attribute, such as sex. Each
person's reported group is taken as true, even if random noise was added to it for privacy.
"""

import numpy as np
import torch
from torch import Tensor

from core.arrays import Ints
from core.methods.networks.network import Baseline, Layer, Network, Trainer, rows_of
from core.methods.settings import RnfSettings
from core.methods.task import Fit, Task

_MIXES = torch.tensor([0.6, 0.7, 0.8, 0.9])[:, None, None]
"""The weights that a row gets in several blends with its partner. The head is penalised for scoring
those blends differently from the pair's midpoint. The values are Du and others'. The shape
broadcasts over a batch's column of logits."""


def draw_partners(labels: Ints, groups: Ints, generator: np.random.Generator) -> Ints:
    """Return, for each row, the index of a random row with the same label and another group.

    A row is its own partner if there is no such row, or if its group is unknown (negative).
    """
    partners = np.arange(len(labels))
    for label in (0, 1):
        same_label = (labels == label) & (groups >= 0)
        for group in np.unique(groups[same_label]):
            members = same_label & (groups == group)
            candidates = np.flatnonzero(same_label & (groups != group))
            if len(candidates):
                partners[members] = generator.choice(candidates, int(members.sum()))
    return partners


def fit_rnf(task: Task, settings: RnfSettings) -> Fit:
    """Train a teacher, and return its hidden layer with a head retrained to ignore groups."""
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
        """Return the error at the midpoints, plus a penalty on change between the partners."""
        batch_partners = rows_of(partners, batch)
        # The head is linear, so mixing its logits is the same as mixing the representations.
        logits = head(rows_of(representations, batch))
        partner_logits = head(rows_of(representations, batch_partners))
        midpoint = ((logits + partner_logits) / 2).sigmoid()
        target = (rows_of(softened, batch) + rows_of(softened, batch_partners)) / 2
        change = (torch.lerp(partner_logits, logits, _MIXES).sigmoid() - midpoint).abs().sum(dim=0)
        return ((midpoint - target).square() + settings.alpha * change).mean()

    trainer.train("neutralizing", [head], loss, trainer.progress(0.5, 1))
    with torch.no_grad():  # Undo the temperature, so that `threshold` keeps its meaning.
        head.weights *= settings.temperature
        head.bias *= settings.temperature
    return Fit(trainer.scorer(Network(teacher.encoder, head)), Baseline(trainer, teacher))
