"""The model that the user already has, read from a column of the dataset."""

import re

from core.datasets.dataset import Dataset
from core.errors import InputError
from core.jobs.answer_check import require_blind_to_answers
from core.jobs.outside_column import read_predictions
from core.jobs.requests import AuditRequest, Champion
from core.report.measured import Predictions

_OWN_FIELDS = {"prediction_column": "champion_column", "threshold": "champion_threshold"}


def read_champion(dataset: Dataset, request: Champion, favorable_label: str | None) -> Predictions:
    """As an audit would read it."""
    as_audit = AuditRequest(
        dataset_id="own",
        prediction_column=request.champion_column,
        threshold=request.champion_threshold,
        higher_score_means=request.higher_score_means,
        positive_prediction=request.positive_prediction,
        favorable_label=favorable_label,
    )
    try:
        champion = read_predictions(dataset, as_audit)
        if champion.scores_alone:
            raise InputError("prediction_column: it holds scores. Give threshold, the cut in use.")
        require_blind_to_answers(dataset, champion)
    except InputError as error:
        fields = r"(?<!')\b(prediction_column|threshold)\b(?!')"
        raise InputError(re.sub(fields, lambda own: _OWN_FIELDS[own[0]], str(error))) from None
    return champion
