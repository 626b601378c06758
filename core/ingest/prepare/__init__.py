"""Read the columns that have a role: the sampling, the sensitive columns and the label."""
