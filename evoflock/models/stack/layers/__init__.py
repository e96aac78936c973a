"""The layers that a stack is made of, each with its backward pass written out."""
