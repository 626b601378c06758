"""HTML pages for reports, monitors and the console, with the sentences and plots that they show."""
