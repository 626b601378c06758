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

from core.jobs.training.request import Split
from core.jobs.training.split import split_rows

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


def _coded(frame):
    """Categories as integers, in one array. Trees are quickest on that."""
    is_category = frame.dtypes == "category"
    columns = [
        frame[name].cat.codes if is_coded else frame[name] for name, is_coded in is_category.items()
    ]
    return np.column_stack(columns).astype(np.float32)


def oxon(training, gap, *, fastest=True):
    """Returns its fit, which returns a predictor. Its thresholds go by inferred group, and are
    tuned on half of the clean rows. The group model learns from the other half alone, which is
    fastest, or from the randomized answers too, which helps where few rows are clean."""
    tuning = training.clean & (np.arange(len(training.clean)) % 2 == 0)
    inputs, labels, groups = _coded(training.frame), training.labels, training.reported
    taught = training.clean & ~tuning if fastest else ~tuning
    trust = None if fastest else np.where(training.clean, 16.0, 1.0)[taught]
    of_labels, of_groups = (inputs[~tuning], labels[~tuning]), (inputs[taught], groups[taught])
    data = oxonfair.DataDict(labels[tuning], inputs[tuning], groups[tuning])

    def fit():
        label_model, group_model = trees().fit(*of_labels), trees().fit(*of_groups, trust)
        predictor = oxonfair.FairPredictor(
            label_model, data, inferred_groups=group_model, threshold=0
        )
        metrics = oxonfair.group_metrics
        predictor.fit(metrics.accuracy, metrics.demographic_parity, gap)
        return lambda frame: np.asarray(predictor.predict({"data": _coded(frame)}))

    return fit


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
