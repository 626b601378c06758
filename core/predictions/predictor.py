"""The one interface to anything that gives a dataset's rows scores and decisions.

A model that FairSP stored, a column of predictions that were made elsewhere, and the champion that
a new model is compared with all implement it. So a job never asks which of them it has.
"""

from collections.abc import Callable
from typing import Protocol

from core.datasets.dataset import Dataset
from core.fairness.membership.interface import Membership
from core.model.runtime import Model
from core.predictions.outside_column import OutsideColumn
from core.predictions.predictions import Predictions
from core.predictions.sources import ModelSource, Source
from core.predictions.stored_model import StoredModel

ModelLoader = Callable[[str], Model]
"""Loads the model of the training job that has this id."""


class Predictor(Protocol):
    """A source of predictions. It makes its own decisions, and knows which way they point."""

    def predict(self, dataset: Dataset) -> Predictions:
        """Return a prediction for every row, or refuse a dataset that cannot be read safely."""

    def explain(
        self, dataset: Dataset, predictions: Predictions, membership: Membership
    ) -> Predictions:
        """Return those predictions with their drivers: what each feature adds to the scores.

        `membership` holds each row's evidence of which group it is in.
        """


def open_predictor(source: Source, load_model: ModelLoader) -> Predictor:
    """Return the predictor that a plan describes, loading its model if it has one."""
    if isinstance(source, ModelSource):
        return StoredModel(load_model(source.job_id), source.direction)
    return OutsideColumn(source)
