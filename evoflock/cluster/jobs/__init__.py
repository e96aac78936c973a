"""Hands a folder to Slurm or to Ray's Jobs API, and follows it. What the job computes is the caller's command."""
