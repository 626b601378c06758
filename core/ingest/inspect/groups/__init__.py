"""Find the groups of each sensitive column: which values are one group, and which are no answer."""
