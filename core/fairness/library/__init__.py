"""The estimator and the verdict for a caller who has arrays, with no service or files."""
