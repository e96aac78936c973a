"""A model as an objective: the searches over its architecture and over its initial weights."""
