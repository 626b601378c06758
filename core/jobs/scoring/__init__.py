"""Score a user's rows or file with a stored model."""
