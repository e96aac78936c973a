"""The five papers' experiments: a comparison's spec for each, named after its model."""
