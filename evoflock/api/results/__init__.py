"""Run folders, opened for reading. Opening one executes nothing from it."""
