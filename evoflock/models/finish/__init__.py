"""The honest finish: finalists, baselines, the one look at the test rows, and the saved model."""
