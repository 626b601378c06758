"""Group rates, gaps and their intervals under a randomized attribute."""
