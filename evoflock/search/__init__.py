"""The vocabulary of a search, its three protocols, the loop and the run folder."""
