"""`dp_margin`: margin classifiers that protect every training row."""
