"""The method `calibrated`, which trains a model to a fairness limit that the caller names.

`fit` lists its four steps (statistics.md, "Calibrated").
"""
