"""Executors and job submission. No other package imports Ray, and this one only where it is used."""
