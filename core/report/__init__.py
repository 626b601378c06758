"""The report's types, and how it is computed."""
