"""The kinds of work, with a folder for each.

In each folder, `request.py` has what the user may send, `plan.py` checks that against the dataset
and resolves it into a frozen plan, and `run.py` carries the plan out. The API plans a job to refuse
it early, and the worker plans it again from the stored request. Only the plan goes further.
"""
