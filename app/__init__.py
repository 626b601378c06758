"""What users call: the HTTP API, its HTML pages and the command line."""
