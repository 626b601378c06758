"""Other tools, each set up as well as we could. They start from arrays already in memory."""

import logging
import warnings
from dataclasses import dataclass

import numpy as np
import oxonfair
import pandas as pd
import torch
from fairlearn.adversarial import AdversarialFairnessClassifier
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from lightgbm import LGBMClassifier
from opacus import PrivacyEngine

from core.jobs.requests import Split
from core.jobs.split import split_rows

warnings.simplefilter("ignore")
logging.disable(logging.WARNING)


@dataclass
class Rows:
    """The split, the reports and the clean rows that a FairSP job with this seed sees."""

    frame: pd.DataFrame
    labels: np.ndarray
    reported: np.ndarray
    clean: np.ndarray
    truth: np.ndarray

    @classmethod
    def split(cls, dataset, seed, test_fraction):
        names = dataset.summary.named("feature")
        frame = pd.DataFrame({name: dataset.table[name].to_numpy() for name in names})
        frame = frame.astype(
            {n: "category" for n in names if dataset.summary.rules[n].kind == "category"}
        )
        attribute = dataset.attribute
        columns = (
            dataset.labels,
            attribute.answered_group,
            attribute.clean_rows,
            dataset.truth.answered_group,
        )
        split = split_rows(dataset, Split(seed=seed, test_fraction=test_fraction))
        parts = (split.training, split.held_out)
        return [cls(frame.iloc[rows], *(column[rows] for column in columns)) for rows in parts]

    def score(self, decisions):
        rates = [decisions[self.truth == group].mean() for group in np.unique(self.truth)]
        return (decisions == self.labels).mean(), np.ptp(rates)


def trees():
    return LGBMClassifier(num_leaves=8, n_jobs=1, verbosity=-1)


def adversarial(training):
    inputs = pd.get_dummies(training.frame).to_numpy(np.float32)
    inputs = (inputs - inputs.mean(axis=0)) / (inputs.std(axis=0) + 1e-9)
    settings = {"backend": "torch", "predictor_model": [64, "relu"], "adversary_model": []}
    return lambda: AdversarialFairnessClassifier(batch_size=256, epochs=20, **settings).fit(
        inputs, training.labels, sensitive_features=training.reported
    )


def reductions(training, gap, rows=slice(None)):
    """Fairlearn bounds each group's distance from the overall rate, and a gap is more than that."""
    groups = training.reported[rows]
    bound = gap * np.bincount(groups).max() / len(groups)
    model = ExponentiatedGradient(trees(), DemographicParity(difference_bound=bound))
    model.fit(training.frame[rows], training.labels[rows], sensitive_features=groups)
    return lambda frame: model.predict(frame, random_state=0)


def reductions_for_noise(training, gap, epsilon):
    """The bound is shrunk by as much as the noise shrinks a gap."""
    flip = (1 - training.clean.mean()) / (1 + np.exp(epsilon))
    reported = training.reported.mean()
    share = (reported - flip) / (1 - 2 * flip)
    return reductions(
        training, gap * (1 - 2 * flip) * share * (1 - share) / (reported * (1 - reported))
    )


def oxon(training, gap):
    """Thresholds by inferred group, tuned on half of the clean rows, unseen by both models."""
    tuning = training.clean & (np.arange(len(training.clean)) % 2 == 0)
    frame, fitting = training.frame, ~tuning
    label_model = trees().fit(frame[fitting], training.labels[fitting])
    trust = np.where(training.clean, 16.0, 1.0)[fitting]
    group_model = trees().fit(frame[fitting], training.reported[fitting], sample_weight=trust)
    data = oxonfair.DataDict(training.labels[tuning], frame[tuning], training.reported[tuning])
    predictor = oxonfair.FairPredictor(label_model, data, inferred_groups=group_model, threshold=0)
    predictor.fit(oxonfair.group_metrics.accuracy, oxonfair.group_metrics.demographic_parity, gap)
    return lambda frame: np.asarray(predictor.predict({"data": frame}))


def opacus(signed, noise):
    """The coefficients after the same steps, batches and noise as a FairSP release."""
    rows, size = signed.shape
    model = torch.nn.Linear(size, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    inputs = torch.from_numpy(signed).float()
    batches = round(1 / noise["sampling_rate"])
    numbers = [(row,) for row in range(rows)]
    loader = torch.utils.data.DataLoader(numbers, batch_size=-(-rows // batches))
    private, optimizer, loader = PrivacyEngine().make_private(
        module=model,
        optimizer=torch.optim.SGD(model.parameters(), lr=noise["step"]),
        data_loader=loader,
        noise_multiplier=noise["noise_multiplier"],
        max_grad_norm=1,
    )
    for _ in range(int(noise["steps"]) // batches):
        for (batch,) in loader:  # Row numbers alone, which is far quicker than collating rows.
            optimizer.zero_grad()
            torch.nn.functional.softplus(-private(inputs[batch])).mean().backward()
            optimizer.step()
    return model.weight.detach().numpy()[0]
