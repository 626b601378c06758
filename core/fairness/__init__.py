"""Estimates from arrays: each group's means, their comparisons, and the verdict.

`docs/statistics.md` derives each formula, and has the glossary. Docstrings cite it by section.
"""
