"""k-ary randomized response: keep a value, or report one of the others, each as likely."""

import math

import numpy as np
import scipy

from core.arrays import Floats, Ints
from core.privacy.noise import Uniform, system_uniform


def other_probability(epsilon: float, values: int) -> float:
    """The chance of reporting one given wrong value: 1 / (e^ε + k - 1)."""
    shrink = math.exp(-epsilon)
    return shrink / (1 + (values - 1) * shrink)


def flip_probability(epsilon: float, values: int) -> float:
    return (values - 1) * other_probability(epsilon, values)


def channel(epsilon: float, sizes: list[int]) -> Floats:
    """C[a, r], the chance that a member of group a reports a value of group r.

    `sizes` counts the values in each group. It is all ones unless values were pooled after they
    were randomized.
    """
    other = other_probability(epsilon, sum(sizes))
    return np.asarray(other * np.array(sizes) + (1 - sum(sizes) * other) * np.eye(len(sizes)))


def randomize(codes: Ints, values: int, epsilon: float, uniform: Uniform = system_uniform) -> Ints:
    """Report each code, a number below `values`, under ε-local differential privacy."""
    # One draw settles both choices: below k·q, it picks each of the k values with chance q.
    draws = uniform(len(codes))
    other = other_probability(epsilon, values)
    redrawn = draws < values * other
    reports = codes.copy()
    reports[redrawn] = np.minimum(draws[redrawn] / other, values - 1)
    return reports


def shortfall_p_values(counts: Ints, epsilon: float) -> Floats:
    """For counts of reports by subgroup and value: the chance of so few, at most.

    Whatever the truth, each person reports each value with a chance of at least 1 / (e^ε + k - 1).
    """
    totals, least = counts.sum(axis=1, keepdims=True), other_probability(epsilon, counts.shape[1])
    return np.asarray(scipy.special.bdtr(counts, totals, least))
