"""The model that the user already has, read from a column of the dataset."""

import re
from dataclasses import replace

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.levels import Levels, screened_rows
from core.errors import InputError
from core.ingest.inspect.copies import determines
from core.jobs.requests import AuditRequest, Champion
from core.predictions.answer_check import require_blind_to_answers
from core.predictions.outside_column import read_predictions
from core.report.measured import Predictions
from core.tables.names import quote_all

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
    return replace(champion, warnings=champion.warnings + _restatements(dataset, champion))


def _restatements(dataset: Dataset, champion: Predictions) -> list[str]:
    """A band or a rounding of the champion's score would bring that model in by the back door."""
    features = dataset.summary.named("feature")
    if champion.columns[0] in features:
        return []
    rows = screened_rows(dataset.sampling, len(features), noisy=False)
    decided = np.ones(len(rows), bool) if champion.undecided is None else ~champion.undecided[rows]
    names = [
        name
        for name in features
        if determines(
            Levels.of(dataset.table[name].gather(rows), dataset.summary.rules[name]),
            champion.decisions[rows] * 1,
            decided,
        )
    ]
    return [
        f"These features give the champion's decision by themselves: {quote_all(names)}. If they "
        "are made from it, the alternative rests on the champion. For a replacement, upload the "
        "table with them in exclude."
    ] * bool(names)
