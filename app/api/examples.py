"""Swagger UI's examples. Each runs as it stands, once the sample has been uploaded."""

from typing import Any

from fastapi.openapi.models import Example


def _examples(**bodies: dict[str, Any]) -> dict[str, Example]:
    return {
        name: {"summary": name.replace("_", " "), "value": body} for name, body in bodies.items()
    }


_LATEST = {"dataset_id": "latest"}
_WANTED = {"favorable_label": "yes"}
_ASSURED = {"assurance": 0.9, "test_fraction": 0.5}
JOBS = _examples(
    FairSP=_LATEST | {"method": "fairsp"},
    train_to_a_gap=_LATEST | {"method": "calibrated", "max_gap": 0.1} | _ASSURED,
    find_an_alternative=_LATEST
    | {"champion_column": "vendor_score", "champion_threshold": 660, "min_ratio": 0.8}
    | _WANTED
    | _ASSURED,
    train_to_an_impact_ratio=_LATEST | {"method": "calibrated", "min_ratio": 0.9} | _WANTED,
    protect_every_row=_LATEST | {"method": "dp_margin", "model_epsilon": 1},
)
AUDITS = _examples(
    scores_made_elsewhere=_LATEST
    | {"prediction_column": "vendor_score", "threshold": 660, "min_ratio": 0.8}
    | _WANTED,
    scores_with_controls_and_drivers=_LATEST
    | {"name": "Vendor score", "prediction_column": "vendor_score", "reference_group": "male"}
    | {"controls": ["income"], "segment_column": "region", "drivers": True}
    | _WANTED,
    a_stored_model=_LATEST | {"job_id": "latest", "max_gap": 0.1},
)
EXPERIMENTS = _examples(
    three_methods=_LATEST
    | {
        "methods": [{"method": "remove_s"}, {"method": "fairsp"}, {"method": "calibrated"}],
        "epsilons": [0.5, 2],
        "clean_ratios": [0.2],
        "seeds": [5, 7],
    }
)
_STUDY = {"group_shares": [0.4, 0.6], "epsilon": 1, "clean_ratio": 0.1}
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
MONITORS = _examples(
    with_a_limit_of_its_own={"job_id": "latest", "name": "Loan approvals", "max_gap": 0.1},
    with_the_jobs_limit={"job_id": "latest"},
)
BATCHES = _examples(the_newest_dataset=_LATEST | {"name": "January"})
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
