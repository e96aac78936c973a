"""How good an answer each optimiser finds: `python -m benchmarks.quality`."""
