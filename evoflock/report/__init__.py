"""Statistics, charts and the HTML page."""
