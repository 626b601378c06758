"""Measure predictions, and describe them in a report. Nothing here trains or runs a model.

`report.py` lists the sections and builds them. Each has a file in `sections/`, and is measured from
a `Subject`, which holds the rows, the predictions and the plan.
"""
