"""A scikit-learn search that runs on our loop and our workers."""
