"""A quick *stand-in* for a model that was made elsewhere: trees that predict its output.

They learn from the dataset's features, and show which of those the outside model relies on, and for
which rows it must have used something else. `inputs` has a row for each row of the dataset and a
column for each feature, `outputs` has the outside model's score or decision for each row, and
`is_category` says which of the columns hold category codes.
"""

import lightgbm
import numpy as np

from core.arrays import Floats

_PARAMETERS = {
    "objective": "regression",
    "num_leaves": 16,
    "learning_rate": 0.3,
    "min_data_in_leaf": 40,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}
"""LightGBM's settings for the stand-in: small trees, grown reproducibly on one thread."""
_ROUNDS = 30
"""The number of trees. So few small trees stay too smooth to learn single rows, and take a fraction
of a second."""


def stand_in_residuals(inputs: Floats, is_category: list[bool], outputs: Floats) -> Floats:
    """Return each row's output minus the stand-in's prediction, in standard deviations of output.

    A large residual marks a row for which the outside model used more than the features. Outside
    scores are often weighted sums, which trees follow badly. So the best such sum is found first,
    and given to the trees as their start and as one more feature.
    """
    numbers = np.nan_to_num(inputs[:, ~np.array(is_category)]).clip(-1e30, 1e30)
    numbers = (numbers - numbers.mean(axis=0)) / (numbers.std(axis=0) + 1e-30)
    outputs = (outputs - outputs.mean()) / (outputs.std() + 1e-30)
    gram = numbers.T @ numbers + np.eye(numbers.shape[1])
    linear = numbers @ np.linalg.solve(gram, numbers.T @ outputs)
    inputs = np.column_stack([inputs, linear])
    rows = lightgbm.Dataset(
        inputs, outputs - linear, categorical_feature=np.flatnonzero(is_category).tolist()
    )
    return np.asarray(outputs - linear - lightgbm.train(_PARAMETERS, rows, _ROUNDS).predict(inputs))


def importances(inputs: Floats, is_category: list[bool], outputs: Floats) -> Floats:
    """Return each feature's importance: how much the stand-in's splits on it reduce the error.

    It is used to pick the features that are worth studying, when there are too many.
    """
    rows = lightgbm.Dataset(
        inputs,
        (outputs - outputs.mean()) / (outputs.std() + 1e-30),
        categorical_feature=np.flatnonzero(is_category).tolist(),
    )
    return np.asarray(lightgbm.train(_PARAMETERS, rows, _ROUNDS).feature_importance("gain"))
