"""The console: forms and pages over the API's own routes."""
