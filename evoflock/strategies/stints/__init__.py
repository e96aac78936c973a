"""Strategies that stop a training, and later go on from its checkpoint."""
