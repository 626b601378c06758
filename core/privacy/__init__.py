"""Differential privacy: randomizing people's answers, and training linear models with noise."""
