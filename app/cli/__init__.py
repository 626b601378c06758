"""The `fairsp` command."""
