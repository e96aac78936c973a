"""A user's module on their own tensors, with their own loss and metric. It is trained by the one trainer."""
