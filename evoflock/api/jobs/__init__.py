"""Sending a run or a comparison to a cluster."""
