"""A user's own code as an objective. Nothing here imports torch unless that code needs it."""
