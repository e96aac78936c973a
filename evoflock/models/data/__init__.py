"""Reading, splitting and encoding the data that models learn from."""
