"""FairRF: Zhao and others (2022), "Towards Fair Classifiers Without Sensitive Attributes"."""

import numpy as np
from torch import Tensor

from core.arrays import Floats
from core.methods.auxiliary.proxies import AttributeModel
from core.methods.networks.network import Trainer, rows_of, tensor_of
from core.methods.settings import FairRFSettings
from core.methods.task import Fit, Task
from core.tables.names import find_columns, quote_all

_DEFAULT_FEATURES = 3


def project_to_simplex(point: Floats) -> Floats:
    """The nearest weights that are non-negative and add up to 1."""
    shifts = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.asarray(np.maximum(point - shifts.max(), 0))


def fit_fairrf(task: Task, settings: FairRFSettings) -> Fit:
    trainer = Trainer(task, settings)
    task, encoder = trainer.task, task.features.encoder
    related = find_columns(settings.related_features, encoder.rules, "related_features")
    warnings = []
    if not related:
        as_true = task.attribute.taken_as_true()
        proxies = AttributeModel(task.features, as_true, task.sampling).proxies()
        related = [proxy.column for proxy in proxies[:_DEFAULT_FEATURES]]
        warnings.append(
            "No related_features were named, so those most associated with the attribute's "
            f"answers were used: {quote_all(related)}."
        )
    related = list(dict.fromkeys(related))

    # A category is its one-hot inputs, and its covariance is the sum of theirs. A number is the
    # mean of its ramps, which is its rank from 0 to 1.
    sources = np.array(encoder.dense_columns, dtype=object)
    parts, owners = [], []
    for place, name in enumerate(related):
        own = task.features.dense[:, sources == name]
        parts.append(
            own if encoder.rules[name].kind == "category" else own.mean(axis=1, keepdims=True)
        )
        owners += [place] * parts[-1].shape[1]
    features, owner = tensor_of(np.hstack(parts)), tensor_of(np.eye(len(related))[owners])
    network = trainer.network()
    weights = np.full(len(related), 1 / len(related))

    def loss(batch: Tensor) -> Tensor:
        logits = network(rows_of(trainer.inputs, batch))
        centred = (logits - logits.mean())[:, 0]
        covariances = (centred @ rows_of(features, batch) / len(batch)).abs() @ owner
        penalty = covariances @ tensor_of(weights)
        weights[:] = project_to_simplex(-covariances.detach().numpy() / (2 * settings.beta))
        return trainer.label_loss(logits, batch) + settings.eta * penalty

    trainer.train("decorrelating", network.layers, loss, task.progress)
    details = {"related_features": related, "weights": weights.round(4).tolist()}
    return Fit(trainer.scorer(network), trainer.baseline(), details, warnings)
