"""`calibrated`: hold a gap that the caller names."""
