"""FairRF: Zhao and others (2022), "Towards Fair Classifiers Without Sensitive Attributes".

It never trains on the sensitive attribute, such as sex. It penalises the network's covariance with
*related features*, which are thought to reveal the attribute:

    label loss + η · Σⱼ λⱼ · |covariance of the logit with related feature j|

The weights λ add up to 1, and are learnt too. η is the setting `eta`. β, the setting `beta`, keeps
the weights even.
"""

import numpy as np
from torch import Tensor

from core.arrays import Floats
from core.methods.auxiliary.proxies import AttributeModel
from core.methods.networks.network import Trainer, rows_of, tensor_of
from core.methods.settings import FairRFSettings
from core.methods.task import Fit, Task
from core.tables.names import find_columns, quote_all

_DEFAULT_RELATED_COUNT = 3
"""The number of related features that are chosen if the request names none. More would cover more
proxies, but spread the penalty over features that say little of the attribute."""


def project_to_simplex(point: Floats) -> Floats:
    """Return the nearest vector to `point` whose entries are non-negative and add up to 1."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.asarray(np.maximum(point - shifts.max(), 0))


def fit_fairrf(task: Task, settings: FairRFSettings) -> Fit:
    """Train a network whose logit has little covariance with the related features."""
    trainer = Trainer(task, settings)
    encoder = task.features.encoder
    task = trainer.task  # This has only the rows that the trainer kept to learn from.
    related = find_columns(settings.related_features, encoder.rules, "related_features")
    warnings = []
    if not related:
        # This baseline knows nothing of the noise, so it takes the answers at face value.
        as_true = task.attribute.taken_as_true()
        proxies = AttributeModel(task.features, as_true, task.sampling).proxies()
        related = [proxy.column for proxy in proxies[:_DEFAULT_RELATED_COUNT]]
        warnings.append(
            "No related_features were named, so those most associated with the attribute's "
            f"answers were used: {quote_all(related)}."
        )
    related = list(dict.fromkeys(related))

    related_inputs, feature_of_input = _related_inputs(task, related)
    network = trainer.network()
    weights = np.full(len(related), 1 / len(related))

    def loss(batch: Tensor) -> Tensor:
        """Return a batch's penalised loss, and update the features' weights λ."""
        logits = network(rows_of(trainer.inputs, batch))
        centred = (logits - logits.mean())[:, 0]
        input_covariances = centred @ rows_of(related_inputs, batch) / len(batch)
        covariances = input_covariances.abs() @ feature_of_input
        penalty = covariances @ tensor_of(weights)
        # These weights minimise Σ λⱼ · covarianceⱼ + β · ‖λ‖², and serve for the next batch.
        weights[:] = project_to_simplex(-covariances.detach().numpy() / (2 * settings.beta))
        return trainer.label_loss(logits, batch) + settings.eta * penalty

    trainer.train("decorrelating", network.layers, loss, task.progress)
    details = {"related_features": related, "weights": weights.round(4).tolist()}
    return Fit(trainer.scorer(network), trainer.baseline(), details, warnings)


def _related_inputs(task: Task, related: list[str]) -> tuple[Tensor, Tensor]:
    """Return the related features as numeric inputs, and which feature each input belongs to.

    The first result has a row per training row and a column per input. The second has a row per
    input, with a 1 in the column of its feature. A category keeps its one-hot inputs, and its
    covariance is the sum of theirs. A number is encoded as several ramps from 0 to 1 across its
    quantiles, so their mean, which is its rank, becomes its one input.
    """
    encoder = task.features.encoder
    column_of_input = np.array(encoder.dense_columns, dtype=object)
    blocks = []
    feature_indices: list[int] = []
    for index, name in enumerate(related):
        block = task.features.dense[:, column_of_input == name]
        if encoder.rules[name].kind != "category":
            block = block.mean(axis=1, keepdims=True)
        blocks.append(block)
        feature_indices.extend(index for _ in range(block.shape[1]))
    return tensor_of(np.hstack(blocks)), tensor_of(np.eye(len(related))[feature_indices])
