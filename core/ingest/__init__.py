"""Turn an uploaded file into a dataset."""
