"""A batch Gaussian process in NumPy."""
