"""The console: the service's pages and forms for a browser, whose routes call the API's own."""
