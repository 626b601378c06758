"""Compare the other columns with the attribute and the label (statistics.md, "Screening")."""
