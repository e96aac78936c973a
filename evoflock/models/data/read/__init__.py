"""The one reader of users' tables: pandas parses, and the rest is how people save and type them."""
