"""The example request bodies that Swagger UI offers.

Each runs as it stands, once the sample of made-up loan applications has been uploaded.
"""

from typing import Any

from fastapi.openapi.models import Example


def _examples(**bodies: dict[str, Any]) -> dict[str, Example]:
    """Return the bodies as OpenAPI examples, each titled with its keyword."""
    return {
        name: {"summary": name.replace("_", " "), "value": body} for name, body in bodies.items()
    }


_LATEST_DATASET = {"dataset_id": "latest"}
"""The field that picks the project's newest dataset."""
_YES_IS_FAVORABLE = {"favorable_label": "yes"}
"""The field that says which outcome people want: in the sample, an approved loan."""
_WITH_ASSURANCE = {"assurance": 0.9, "test_fraction": 0.5}
"""The fields that ask for a 90% chance that the model is shown to meet its limit, with half of the
rows held out to show it."""
JOBS = _examples(
    FairSP=_LATEST_DATASET | {"method": "fairsp"},
    train_to_a_gap=_LATEST_DATASET | {"method": "calibrated", "max_gap": 0.1} | _WITH_ASSURANCE,
    find_an_alternative=_LATEST_DATASET
    | {"champion_column": "vendor_score", "champion_threshold": 660, "min_ratio": 0.8}
    | _YES_IS_FAVORABLE
    | _WITH_ASSURANCE,
    train_to_an_impact_ratio=_LATEST_DATASET
    | {"method": "calibrated", "min_ratio": 0.9}
    | _YES_IS_FAVORABLE,
    protect_every_row=_LATEST_DATASET | {"method": "dp_margin", "model_epsilon": 1},
)
"""The examples for training a model."""
AUDITS = _examples(
    scores_made_elsewhere=_LATEST_DATASET
    | {"prediction_column": "vendor_score", "threshold": 660, "min_ratio": 0.8}
    | _YES_IS_FAVORABLE,
    scores_with_controls_and_drivers=_LATEST_DATASET
    | {"name": "Vendor score", "prediction_column": "vendor_score", "reference_group": "male"}
    | {"controls": ["income"], "segment_column": "region", "drivers": True}
    | _YES_IS_FAVORABLE,
    a_stored_model=_LATEST_DATASET | {"job_id": "latest", "max_gap": 0.1},
)
"""The examples for auditing a column of scores, or a stored model."""
EXPERIMENTS = _examples(
    three_methods=_LATEST_DATASET
    | {
        "methods": [{"method": "remove_s"}, {"method": "fairsp"}, {"method": "calibrated"}],
        "epsilons": [0.5, 2],
        "clean_ratios": [0.2],
        "seeds": [5, 7],
    }
)
"""The example for comparing training methods."""
_STUDY = {"group_shares": [0.4, 0.6], "epsilon": 1, "clean_ratio": 0.1}
"""The fields that describe a planned study of two groups. A tenth of the people give their true
group, and the others report it with random noise added, at an epsilon of 1."""
PLANS = _examples(
    interval_for_given_rows=_STUDY | {"rows": 10_000},
    rows_for_a_given_width=_STUDY | {"width": 0.04},
    two_columns_by_either_mechanism={
        "group_shares": [0.3, 0.3, 0.1, 0.1, 0.1, 0.1],
        "column_sizes": [3, 2],
        "epsilon": 1,
        "rows": 100_000,
    },
    people_to_ask_beside_probabilities={
        "group_shares": [0.6, 0.2, 0.2],
        "probability_strength": 0.4,
        "rows": 50_000,
        "width": 0.06,
    },
)
"""The examples for planning the size of a study."""
MONITORS = _examples(
    with_a_limit_of_its_own={"job_id": "latest", "name": "Loan approvals", "max_gap": 0.1},
    with_the_jobs_limit={"job_id": "latest"},
)
"""The examples for creating a monitor."""
BATCHES = _examples(the_newest_dataset=_LATEST_DATASET | {"name": "January"})
"""The example for adding a batch to a monitor."""
PREDICTIONS = _examples(
    one_applicant={
        "reasons": 4,
        "rows": [
            {
                "age": 39,
                "occupation": "teaching",
                "years_employed": 12,
                "income": 52_000,
                "debt_ratio": 0.2,
                "home": "mortgage",
                "region": "north",
            }
        ],
    }
)
"""The example for scoring rows with a model."""
