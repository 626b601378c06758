"""The method `dp_margin`: linear and kernel classifiers with differential privacy for every row."""
