"""Shapley values from their definition, over every set of features."""

from itertools import product
from math import factorial

import numpy as np

from core.model.inputs import FamiliarValues, read_rows


def exact_shapley(value, features):
    """By row and feature. `value` gives each row's score for an array of coalitions."""
    members = np.array(list(product([False, True], repeat=features)))
    sizes = members.sum(axis=1)
    weight = [factorial(size) * factorial(features - size - 1) for size in range(features)] + [0]
    weight = np.array(weight) / factorial(features)
    return value(members) @ np.where(members, weight[sizes - 1, None], -weight[sizes, None])


def exact_reasons(model, table, reference):
    """By row: the feature that pushes it most towards the decision that is explained."""
    rules = model.card.rules
    inputs, other = (
        read_rows(rows, rules, FamiliarValues())[0] for rows in (table.to_dicts(), [reference])
    )

    def value(members):
        mixed = {
            name: np.where(taken, inputs[name][:, None], other[name]).ravel()
            for name, taken in zip(rules, members.T, strict=True)
        }
        return model.score_inputs(mixed).reshape(len(table), -1)

    values, outcome = exact_shapley(value, len(rules)).round(9), model.card.outcome
    if outcome.knows_favorable:
        upwards = not outcome.positive_is_favorable
    else:
        upwards = model.decide(model.score_inputs(inputs))
    return np.array(list(rules))[np.where(upwards, values.argmax(axis=1), values.argmin(axis=1))]
