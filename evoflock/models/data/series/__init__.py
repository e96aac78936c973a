"""A series with one row a time step."""
