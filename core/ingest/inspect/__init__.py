"""Find what a table's columns are: counts, people, non-answers, copies and leaks."""
