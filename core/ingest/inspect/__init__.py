"""A table in, a schema and findings out. Each thing that can be found has a file."""
