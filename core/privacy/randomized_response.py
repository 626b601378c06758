"""Randomized response: each person answers with their true value, or else with a random other.

The noise protects a sensitive value, such as a person's sex: any one answer may be false, but the
shares of the true values can still be estimated from many answers. With k possible values, the
truth is e^ε times as likely as each wrong answer, which gives ε-local differential privacy. In this
file `values` is k, and a *code* is a person's true value, as a number from 0 to k - 1.
"""

import math

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.noise import Uniform, binomial, system_uniform


def other_probability(epsilon: float, values: int) -> float:
    """Return q, the chance of answering one given wrong value: 1 / (e^ε + k - 1)."""
    shrink = math.exp(-epsilon)
    return shrink / (1 + (values - 1) * shrink)


def flip_probability(epsilon: float, values: int) -> float:
    """Return the chance that an answer is not the true value."""
    return (values - 1) * other_probability(epsilon, values)


def channel(epsilon: float, sizes: list[int]) -> Floats:
    """Return the matrix C, where C[a, r] is the chance that a member of group a answers group r.

    A *group* is one value, or several that are counted as one. `sizes` counts the values in each
    group. It is all ones unless values were pooled after they were randomized.
    """
    other = other_probability(epsilon, sum(sizes))
    return np.asarray(other * np.array(sizes) + (1 - sum(sizes) * other) * np.eye(len(sizes)))


def randomize(codes: Ints, values: int, epsilon: float, uniform: Uniform = system_uniform) -> Ints:
    """Return a randomized answer for each true code, drawn independently."""
    # One draw settles both choices: below k·q, it picks each of the k values with chance q.
    draws = uniform(len(codes))
    other = other_probability(epsilon, values)
    redrawn = draws < values * other
    answers = codes.copy()
    answers[redrawn] = np.minimum(draws[redrawn] / other, values - 1)
    return answers


def randomize_people(
    codes: Ints, people: Ints, values: int, epsilon: float, uniform: Uniform
) -> Ints:
    """Return a randomized answer for each row, drawn once for each person.

    `people` numbers each row's person. Someone whose rows have two different codes gets a draw for
    each. The two codes must not share a draw: the two answers would then differ only when both were
    true.
    """
    pairs, pair_of_row = np.unique(people.astype(np.int64) * values + codes, return_inverse=True)
    return randomize((pairs % values).astype(codes.dtype), values, epsilon, uniform)[pair_of_row]


def randomize_counts(
    codes: Ints, counts: Ints, values: int, epsilon: float, uniform: Uniform
) -> tuple[Ints, Ints, Ints]:
    """Randomize each person separately, where row i stands for `counts[i]` people with one code.

    A row splits into *parts*, whose people gave the same answer. This returns each part's row,
    answer and count. Which parts came from one row gives the truth away, so the caller must pool
    them.
    """
    redrawn = binomial(counts, values * other_probability(epsilon, values), uniform)
    # The redrawn people pick any value, each as likely. A part holds `sizes` people whose answers
    # lie in [low, high). Split each part between the halves of its range, until that is one value.
    rows = np.arange(len(codes))
    sizes = redrawn
    low = np.zeros_like(rows)
    high = np.full_like(rows, values)
    for _ in range((values - 1).bit_length()):
        middle = (low + high) // 2
        lower_sizes = binomial(sizes, (middle - low) / (high - low), uniform)
        lower_halves = (rows, low, middle, lower_sizes)
        upper_halves = (rows, middle, high, sizes - lower_sizes)
        halves = np.hstack([lower_halves, upper_halves])
        rows, low, high, sizes = halves[:, halves[-1] > 0]  # Drop the parts that hold nobody.
    kept_parts = (np.arange(len(codes)), codes, counts - redrawn)
    redrawn_parts = (rows, low, sizes)
    parts = np.hstack([kept_parts, redrawn_parts])
    rows, answers, sizes = parts[:, parts[-1] > 0]
    return rows, answers.astype(codes.dtype), sizes
