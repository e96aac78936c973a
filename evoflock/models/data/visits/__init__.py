"""Visit histories: one row a patient, visit and code."""
