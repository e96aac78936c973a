"""Comparisons: strategies × seeds × problems, each an ordinary run, over one pool of workers."""
