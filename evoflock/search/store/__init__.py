"""The run folder. Nothing else knows the keys of its journal."""
