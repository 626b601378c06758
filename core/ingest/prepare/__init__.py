"""A table and a settled schema in, rows out. Nothing here guesses."""
