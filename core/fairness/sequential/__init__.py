"""Pool batches that arrive over time, and test a limit however often one looks."""
