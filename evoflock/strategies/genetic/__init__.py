"""The genetic algorithms and their operators."""
