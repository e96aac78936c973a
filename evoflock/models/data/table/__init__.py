"""A table with one row an example: what each column is for, and what would make its score untrue."""
