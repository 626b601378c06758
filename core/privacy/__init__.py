"""Randomized response, and the noise and accounting of central differential privacy."""
