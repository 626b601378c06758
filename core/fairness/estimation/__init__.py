"""The estimator of each group's mean, and the intervals and comparisons that are built on it."""
