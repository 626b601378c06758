"""Training jobs: fit a model, and report on the rows that were held out."""
