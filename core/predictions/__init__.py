"""Turn a stored model or an outside column into scores and decisions that have a direction."""
