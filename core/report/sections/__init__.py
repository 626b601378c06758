"""The sections of a report. Each file has a section's types and the function that measures it."""
