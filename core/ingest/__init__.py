"""Turn an uploaded file into a dataset. `upload.prepare` runs the steps in order."""
