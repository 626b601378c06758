"""The interfaces that users call: the HTTP API, the browser console, their HTML pages, and the
command line."""
