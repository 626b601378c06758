"""`calibrated`: hold a gap that the caller names (statistics.md, "Calibrated")."""
