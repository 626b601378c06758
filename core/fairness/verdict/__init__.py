"""Judge whether the measured groups keep to a limit."""
