"""The fairness and performance measures of decisions and of scores."""
