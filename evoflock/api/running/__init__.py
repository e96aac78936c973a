"""Carrying out a plan in its folder."""
