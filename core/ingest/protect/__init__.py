"""Randomize the attribute, and keep everything that gives it away out of storage."""
