"""The kinds of work: their requests, their checks, and a file for each."""
