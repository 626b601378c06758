"""k-ary randomized response: keep a value, or answer one of the others, each as likely."""

import math

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.noise import Uniform, binomial, system_uniform


def other_probability(epsilon: float, values: int) -> float:
    """The chance of answering one given wrong value: 1 / (e^ε + k - 1)."""
    shrink = math.exp(-epsilon)
    return shrink / (1 + (values - 1) * shrink)


def flip_probability(epsilon: float, values: int) -> float:
    return (values - 1) * other_probability(epsilon, values)


def channel(epsilon: float, sizes: list[int]) -> Floats:
    """C[a, r], the chance that a member of group a answers a value of group r.

    `sizes` counts the values in each group. It is all ones unless values were pooled after they
    were randomized.
    """
    other = other_probability(epsilon, sum(sizes))
    return np.asarray(other * np.array(sizes) + (1 - sum(sizes) * other) * np.eye(len(sizes)))


def randomize(codes: Ints, values: int, epsilon: float, uniform: Uniform = system_uniform) -> Ints:
    """An answer for each code, a number below `values`, under ε-local differential privacy."""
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
    """`randomize`, once for each person. A person with two codes gets a draw for each.

    Those two must not share a draw: their answers would then differ only when both were true.
    """
    pairs, of_row = np.unique(people.astype(np.int64) * values + codes, return_inverse=True)
    return randomize((pairs % values).astype(codes.dtype), values, epsilon, uniform)[of_row]


def randomize_counts(
    codes: Ints, counts: Ints, values: int, epsilon: float, uniform: Uniform
) -> tuple[Ints, Ints, Ints]:
    """`randomize`, for each person of rows that stand for several. A row falls into parts.

    Returns each part's row, answer and count. Which parts came from one row gives the truth away,
    so the caller must pool them.
    """
    redrawn = binomial(counts, values * other_probability(epsilon, values), uniform)
    # The redrawn pick any value. Halve their range of values until each part has one.
    rows, sizes = np.arange(len(codes)), redrawn
    low, high = np.zeros_like(rows), np.full_like(rows, values)
    for _ in range((values - 1).bit_length()):
        middle = (low + high) // 2
        lower = binomial(sizes, (middle - low) / (high - low), uniform)
        halves = np.hstack([(rows, low, middle, lower), (rows, middle, high, sizes - lower)])
        rows, low, high, sizes = halves[:, halves[-1] > 0]
    parts = np.hstack([(np.arange(len(codes)), codes, counts - redrawn), (rows, low, sizes)])
    rows, answers, sizes = parts[:, parts[-1] > 0]
    return rows, answers.astype(codes.dtype), sizes
