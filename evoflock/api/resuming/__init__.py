"""Going on with a run: what must be as it was, and how to tell."""
