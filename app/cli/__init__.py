"""The `fairsp` command, which runs the service and calls it from a terminal."""
