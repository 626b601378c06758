"""Experiments: compare training methods over a grid of privacy budgets and seeds."""
