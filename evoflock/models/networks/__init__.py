"""One file a paper's model, and the user's own module."""
