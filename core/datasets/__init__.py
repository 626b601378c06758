"""Turn a table into a semi-private dataset."""
